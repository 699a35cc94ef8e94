#include "alerting/notify/settings.h"

#include <algorithm>
#include <array>

#include "core/config_reader/checks.h"

namespace inquest {
namespace {

void read_alerts(const Section& file, Config& config) {
    for (const auto& section : file.sections("alert")) {
        section.allow({"name", "alertmanager", "webhook", "webhook_file", "token_file", "user", "password_file",
                       "ca_file", "allow_plaintext", "severity", "hold"});
        const bool is_webhook = !section.has("alertmanager");
        if (std::ranges::count_if(std::array{"alertmanager", "webhook", "webhook_file"},
                                  [&](const char* key) { return section.has(key); }) != 1) {
            throw section.error(
                "webhook", "an [[alert]] has one receiver",
                R"(write alertmanager = "http://127.0.0.1:9093", webhook = "URL" or webhook_file = "FILE")");
        }
        check_login(section);
        const std::string key = is_webhook ? "webhook" : "alertmanager";
        AlertConfig alert{.name = printable(section.text("name").value_or(key)),
                          .kind = is_webhook ? AlertConfig::Kind::webhook : AlertConfig::Kind::alertmanager,
                          .url = section.text(key).value_or(""),
                          .url_file = section.path("webhook_file").value_or(""),
                          .token_file = section.path("token_file").value_or(""),
                          .user = section.text("user").value_or(""),
                          .password_file = section.path("password_file").value_or(""),
                          .ca_file = section.path("ca_file").value_or(""),
                          .allow_plaintext = section.flag("allow_plaintext").value_or(false),
                          .pages_only = section.one_of("severity", {"notice", "page"}) == "page"};
        // The URL is not repeated: a webhook's is often a secret.
        if (alert.url_file.empty() && !alert.url.starts_with("http://") && !alert.url.starts_with("https://")) {
            throw section.error(key, "the URL must begin with http:// or https://");
        }
        for (const auto& other : config.edit<Receivers>()) {
            if (other.name == alert.name) {
                throw section.error("name", "two receivers are called '" + alert.name + "'", "give each a name");
            }
        }
        alert.hold = section.duration_ns("hold", 0).value_or(alert.hold * kNsPerSecond) / kNsPerSecond;
        config.edit<Receivers>().push_back(std::move(alert));
    }
}

}  // namespace

SectionReader alert_section() {
    return {{"alert"}, read_alerts};
}

}  // namespace inquest
