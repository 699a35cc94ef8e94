#include "alerting/notify/payload.h"

#include <algorithm>
#include <cctype>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "http/url.h"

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

std::string shortened(std::string text, std::size_t most_bytes) {
    if (text.size() > most_bytes) {
        auto end = most_bytes - 3;
        while ((static_cast<unsigned char>(text[end]) & 0xc0) == 0x80 && end > 0) {
            --end;
        }
        text.replace(end, std::string::npos, "...");
    }
    return text;
}

// An alert in words.
struct Message {
    std::string title;
    std::string text;
    std::string command;
    std::string labels;
    std::string url;

    Message(const AlertConfig& receiver, const Alert& alert) {
        constexpr std::size_t kMostTitleBytes = 300;
        constexpr std::size_t kMostTextBytes = 2500;
        const Finding& finding = alert.latest;
        const auto evidence = AlertJson::parse(finding.evidence);
        const auto member = [&](const char* name) {
            return evidence.contains(name) && evidence[name].is_string() ? evidence[name].get<std::string>() : "";
        };
        title = shortened(
            fmt::format("{}: {}, {}",
                        alert.is_resolved
                            ? (finding.remarks.contains(Remark::went_out_of_sight) ? "No longer seen" : "Resolved")
                        : finding.severity == kPage ? "Alert"
                                                    : "Notice",
                        finding.kind, finding.subject),
            kMostTitleBytes);
        text = shortened(member("text"), kMostTextBytes);
        command = shortened(member("command"), kMostTextBytes);
        for (const auto& [name, value] : receiver.labels) {
            labels += fmt::format("{}{}={}", labels.empty() ? "" : " ", name, value);
        }
        if (!receiver.page_url.empty()) {
            // The page takes the range up to now.
            const auto place = encode_arguments(
                {{"finding", finding.id}, {"since", format_time(std::max<Seconds>(finding.started_at - kMinute, 0))}});
            url = url_below(receiver.page_url, "/#/findings?" + place);
        }
    }

    std::string lines() const {
        std::vector<std::string> all{title, text, command, labels};
        std::erase(all, "");
        return join(all, "\n");
    }
};

// A chat reads these as links and as calls to everybody in the channel.
std::string for_chat(const Message& message) {
    const auto text = replaced(message.lines(), {{"&", "&amp;"},
                                                 {"<", "&lt;"},
                                                 {">", "&gt;"},
                                                 {"](", "]\u200b("},
                                                 {"@all", "@\u200ball"},
                                                 {"@channel", "@\u200bchannel"},
                                                 {"@everyone", "@\u200beveryone"},
                                                 {"@here", "@\u200bhere"}});
    return text + (message.url.empty() ? "" : "\n" + message.url);
}

// Unlike a TextBlock, a TextRun has no Markdown.
AlertJson teams_json(const Message& message) {
    AlertJson body = AlertJson::array();
    for (const auto* text : {&message.title, &message.text, &message.command, &message.labels}) {
        if (!text->empty()) {
            const AlertJson run{{"type", "TextRun"},
                                {"text", *text},
                                {"weight", text == &message.title ? "Bolder" : "Default"},
                                {"fontType", text == &message.command ? "Monospace" : "Default"}};
            body.push_back({{"type", "RichTextBlock"}, {"inlines", AlertJson::array({run})}});
        }
    }
    AlertJson card{{"type", "AdaptiveCard"}, {"version", "1.2"}, {"body", body}};
    if (!message.url.empty()) {
        card["actions"].push_back({{"type", "Action.OpenUrl"}, {"title", "Open the finding"}, {"url", message.url}});
    }
    const AlertJson attachment{
        {"contentType", "application/vnd.microsoft.card.adaptive"}, {"contentUrl", nullptr}, {"content", card}};
    return {{"type", "message"}, {"attachments", AlertJson::array({attachment})}};
}

// An event of the Events API v2.
AlertJson pagerduty_json(const AlertConfig& receiver, const Alert& alert, const Message& message,
                         const std::string& key) {
    constexpr std::size_t kMostSummaryBytes = 1024;
    const Finding& finding = alert.latest;
    AlertJson event{{"routing_key", key},
                    {"event_action", alert.is_resolved ? "resolve" : "trigger"},
                    {"dedup_key", "inquest-" + finding.id}};
    if (alert.is_resolved) {
        return event;
    }
    auto details = AlertJson::parse(full_evidence(finding));
    details["labels"] = receiver.labels;
    event["payload"] = {
        {"summary",
         shortened(fmt::format("{}, {}: {}", finding.kind, finding.subject, message.text), kMostSummaryBytes)},
        {"source", finding.subject.empty() ? "inquest" : shortened(finding.subject, kMostSummaryBytes / 4)},
        {"severity", finding.severity == kPage ? "critical" : "warning"},
        {"timestamp", format_time(finding.started_at)},
        {"class", finding.kind},
        {"custom_details", details}};
    event["client"] = "inquest";
    if (!message.url.empty()) {
        event["links"].push_back({{"href", message.url}, {"text", "Open the finding"}});
    }
    return event;
}

AlertJson alertmanager_json(const AlertConfig& receiver, const Alert& alert, const Message& message, Seconds now) {
    AlertJson labels{{"alertname", alert_name(alert.first.kind)},
                     {"severity", alert.first.severity},
                     {"kind", alert.first.kind},
                     {"finding", alert.first.id}};
    for (const char* field : kLabelFields) {
        if (const auto name = alert.first.only(field); !name.empty()) {
            labels[field] = name;
        }
    }
    for (const auto& [name, value] : receiver.labels) {
        labels[name] = value;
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
        alert.is_resolved ? std::clamp(alert.latest.ended_at.value_or(now), starts_at + 1, now) : now + kAlertExpiresIn;
    AlertJson one{{"labels", labels},
                  {"annotations", annotations},
                  {"startsAt", format_time(starts_at)},
                  {"endsAt", format_time(ends_at)}};
    if (!message.url.empty()) {
        one["generatorURL"] = message.url;
    }
    return AlertJson::array({one});
}

AlertJson webhook_json(const AlertConfig& receiver, const Alert& alert, const Message& message) {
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
    json["text"] = for_chat(message);
    json["labels"] = receiver.labels;
    json["url"] = message.url.empty() ? AlertJson() : AlertJson(message.url);
    return json;
}

}  // namespace

bool is_own_label(std::string_view name) {
    return std::ranges::count(kLabelFields, name) > 0 ||
           std::ranges::count(std::array{"alertname", "severity", "kind", "finding"}, name) > 0;
}

std::string alert_body(const AlertConfig& receiver, const Alert& alert, Seconds now, const std::string& secret) {
    using enum AlertConfig::Kind;
    const Message message(receiver, alert);
    switch (receiver.kind) {
        case alertmanager: return alert_text(alertmanager_json(receiver, alert, message, now));
        case slack: return alert_text({{"text", for_chat(message)}, {"mrkdwn", false}, {"unfurl_links", false}});
        case teams: return alert_text(teams_json(message));
        case pagerduty: return alert_text(pagerduty_json(receiver, alert, message, secret));
        case webhook: break;
    }
    return alert_text(webhook_json(receiver, alert, message));
}

}  // namespace inquest
