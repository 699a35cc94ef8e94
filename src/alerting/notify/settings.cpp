#include "alerting/notify/settings.h"

#include <algorithm>
#include <array>

#include "alerting/notify/payload.h"
#include "core/config_reader/checks.h"
#include "teams/teams.h"

namespace inquest {
namespace {

void check_url(const std::string& url) {
    // The URL is not repeated: a webhook's is often a secret.
    if (!url.starts_with("http://") && !url.starts_with("https://")) {
        throw bad_input("the URL must begin with http:// or https://");
    }
}

AlertConfig::Kind kind_in(const Section& section) {
    using enum AlertConfig::Kind;
    const auto format = section.one_of("format", {"slack", "teams", "pagerduty"});
    if (format && section.has("alertmanager")) {
        throw section.error("format", "only a webhook has a format", "Alertmanager has receivers of its own for that");
    }
    if (format == "pagerduty" && !section.has("token_file")) {
        throw section.error("format", "PagerDuty needs the service's integration key", R"(add token_file = "FILE")");
    }
    return format == "slack"             ? slack
           : format == "teams"           ? teams
           : format                      ? pagerduty
           : section.has("alertmanager") ? alertmanager
                                         : webhook;
}

std::map<std::string, std::string> labels_in(const Section& section) {
    std::map<std::string, std::string> labels;
    const auto table = section.section("labels");
    if (!table) {
        return labels;
    }
    for (const auto& name : table->keys()) {
        if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
            lowercase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
            throw table->error(name, "a label's name has letters, digits and underscores, and no digit first");
        }
        if (is_own_label(name)) {
            throw table->error(name, "inquest sets the label '" + name + "' itself", "choose another name");
        }
        labels[name] = printable(table->required_text(name));
    }
    return labels;
}

void read_alerts(const Section& file, Config& config) {
    for (const auto& section : file.sections("alert")) {
        section.allow({"name", "alertmanager", "webhook", "webhook_file", "format", "token_file", "user",
                       "password_file", "ca_file", "allow_plaintext", "severity", "hold", "labels", "page_url",
                       "match"});
        if (std::ranges::count_if(std::array{"alertmanager", "webhook", "webhook_file"},
                                  [&](const char* key) { return section.has(key); }) != 1) {
            throw section.error(
                "webhook", "an [[alert]] has one receiver",
                R"(write alertmanager = "http://127.0.0.1:9093", webhook = "URL" or webhook_file = "FILE")");
        }
        check_login(section);
        const std::string key = section.has("alertmanager") ? "alertmanager" : "webhook";
        AlertConfig alert{.name = printable(section.text("name").value_or(key)),
                          .kind = kind_in(section),
                          .urls = section.texts(key),
                          .url_file = section.path("webhook_file").value_or(""),
                          .token_file = section.path("token_file").value_or(""),
                          .user = section.text("user").value_or(""),
                          .password_file = section.path("password_file").value_or(""),
                          .ca_file = section.path("ca_file").value_or(""),
                          .allow_plaintext = section.flag("allow_plaintext").value_or(false),
                          .pages_only = section.one_of("severity", {"notice", "page"}) == "page",
                          .labels = labels_in(section),
                          .match = section.has("match") ? read_audience(section, config) : Match{},
                          .page_url = section.text("page_url").value_or("")};
        section.each_text(key, check_url);
        section.each_text("page_url", check_url);
        if (section.has(key) && (alert.urls.empty() || (key == "webhook" && alert.urls.size() > 1))) {
            throw section.error(key, "this needs one URL", "only a cluster of Alertmanagers takes a list");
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
