#include "alerting/notify/payload.h"

#include <algorithm>
#include <cctype>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace inquest {
namespace {

using AlertJson = nlohmann::ordered_json;

constexpr int kWebhookFormat = 1;
constexpr std::array kLabelFields{"host", "tenant", "server", "link", "service", "sla", "cause"};

std::string alert_text(const AlertJson& json) {
    return json.dump(-1, ' ', false, AlertJson::error_handler_t::replace);
}

// "silent-agent" becomes "InquestSilentAgent".
std::string alert_name(std::string_view kind) {
    std::string name = "Inquest";
    for (const auto word : split(kind, '-')) {
        if (!word.empty()) {
            name += static_cast<char>(std::toupper(static_cast<unsigned char>(word.front())));
            name += word.substr(1);
        }
    }
    return name;
}

}  // namespace

std::string alertmanager_body(const Alert& alert, Seconds now, Seconds expires_at) {
    AlertJson labels{{"alertname", alert_name(alert.first.kind)},
                     {"severity", alert.first.severity},
                     {"kind", alert.first.kind},
                     {"finding", alert.first.id}};
    for (const char* field : kLabelFields) {
        if (const auto name = alert.first.only(field); !name.empty()) {
            labels[field] = name;
        }
    }
    const auto evidence = AlertJson::parse(alert.latest.evidence);
    AlertJson annotations{{"summary", alert.latest.kind + ": " + alert.latest.subject}};
    for (const auto& [name, member] : {std::pair{"description", "text"}, {"command", "command"}}) {
        if (evidence.contains(member) && evidence[member].is_string()) {
            annotations[name] = evidence[member];
        }
    }
    // A host's clock may be ahead, and an alert may neither end before it starts nor stay firing by that.
    const Seconds starts_at = std::min(alert.first.started_at, now - 1);
    const Seconds ends_at =
        alert.is_resolved ? std::clamp(alert.latest.ended_at.value_or(now), starts_at + 1, now) : expires_at;
    return alert_text(AlertJson::array({{{"labels", labels},
                                         {"annotations", annotations},
                                         {"startsAt", format_time(starts_at)},
                                         {"endsAt", format_time(ends_at)}}}));
}

std::string webhook_body(const Alert& alert) {
    const Finding& finding = alert.latest;
    AlertJson json{{"version", kWebhookFormat},
                   {"status", alert.is_resolved ? "resolved" : "firing"},
                   {"id", finding.id},
                   {"kind", finding.kind},
                   {"severity", finding.severity},
                   {"subject", finding.subject},
                   {"started_at", format_time(finding.started_at)},
                   {"detected_at", format_time(finding.detected_at)},
                   {"ended_at", finding.ended_at ? AlertJson(format_time(*finding.ended_at)) : AlertJson()},
                   {"evidence", AlertJson::parse(full_evidence(finding))}};
    for (const char* field : kLabelFields) {
        const auto name = finding.only(field);
        json[field] = name.empty() ? AlertJson() : AlertJson(name);
    }
    return alert_text(json);
}

}  // namespace inquest
