#include "config/parts.h"

namespace inquest {

void read_alerts(const Section& file, Config& config) {
    for (const auto& section : file.sections("alert")) {
        section.allow({"name", "alertmanager", "webhook", "token_file", "ca_file", "severity", "hold"});
        if (section.has("alertmanager") == section.has("webhook")) {
            throw section.error("webhook", "an [[alert]] has one receiver",
                                "write alertmanager = \"http://127.0.0.1:9093\", or webhook = \"URL\"");
        }
        const bool is_webhook = section.has("webhook");
        const std::string key = is_webhook ? "webhook" : "alertmanager";
        AlertConfig alert{.name = printable(section.text("name").value_or(key)),
                          .kind = is_webhook ? AlertConfig::Kind::webhook : AlertConfig::Kind::alertmanager,
                          .url = section.required_text(key),
                          .token_file = section.path("token_file").value_or(""),
                          .ca_file = section.path("ca_file").value_or(""),
                          .pages_only = section.one_of("severity", {"notice", "page"}) == "page"};
        // The URL is not repeated: a webhook's is often a secret.
        if (!alert.url.starts_with("http://") && !alert.url.starts_with("https://")) {
            throw section.error(key, "the URL must begin with http:// or https://");
        }
        for (const auto& other : config.alerts) {
            if (other.name == alert.name) {
                throw section.error("name", "two receivers are called '" + alert.name + "'", "give each a name");
            }
        }
        alert.hold = section.duration_ns("hold", 0).value_or(alert.hold * kNsPerSecond) / kNsPerSecond;
        config.alerts.push_back(std::move(alert));
    }
}

}  // namespace inquest
