#include "daemon/hub_checks.h"

#include <fmt/core.h>

#include "alerting/notify/receiver_client.h"
#include "alerting/own_health.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/api/routes.h"
#include "daemon/push/hub_link.h"
#include "http/access.h"
#include "http/client.h"

namespace inquest {
namespace {

constexpr std::chrono::seconds kCheckTimeout{5};

Check check_pushing(const HubConfig& config, const std::string& url) {
    Check check{.subject = "hub " + Url::parse(url).shown};
    try {
        HubLink link(config, url);
        link.send("", kCheckTimeout);
        const auto skew = link.skew().value_or(ClockSkew{});
        check.detail = fmt::format("accepts data; this clock is {} {} the hub's, give or take {}",
                                   format_duration_ns(std::abs(skew.ahead_ns)),
                                   skew.ahead_ns < 0 ? "behind" : "ahead of", format_duration_ns(skew.error_ns));
        if (skew.is_troublesome()) {
            check.status = Check::Status::limited;
            check.advice = "run NTP on both hosts: traffic is filed under each host's own time";
        }
    } catch (const Error& error) {
        check.status = Check::Status::failed;
        check.detail = error.what();
        check.advice =
            error.is_bad_input() && !error.advice().empty()
                ? error.advice()
                : "check the hub's address, and [hub] token_file and ca_file; agents keep their history meanwhile";
    }
    return check;
}

// Most hosts are not meant to hold the read token, so lacking it is no failure.
Check check_reading(const HubConfig& config, const std::string& url) {
    Check check{.subject = "queries to " + Url::parse(url).shown, .status = Check::Status::limited};
    try {
        require_encryption(Url::parse(url), config.allow_plaintext);
        const auto token = config.read_token_file.empty() ? "" : read_token(config.read_token_file);
        const auto answer = HttpClient().fetch(
            {.url = url_below(url, kApiPath), .token = token, .ca_file = config.ca_file, .timeout = kCheckTimeout});
        if (answer.ok()) {
            return {.subject = check.subject, .detail = "the hub answers"};
        }
        check.detail = answer.status == 401 ? "the read token is missing or wrong" : answer.describe();
    } catch (const Error& error) {
        check.detail = error.what();
    }
    check.advice = "to ask the hub from this host, put its read token in [hub] read_token_file";
    return check;
}

Check check_rules(const HubConfig& config, const std::string& url) {
    constexpr std::string_view kSample = "inquest_rules_lag_seconds ";
    Check check{.subject = "rules of " + Url::parse(url).shown, .status = Check::Status::limited};
    try {
        const auto token = config.read_token_file.empty() ? "" : read_token(config.read_token_file);
        const auto answer =
            HttpClient().fetch({.url = url_below(url, "/metrics"), .token = token, .ca_file = config.ca_file});
        if (!answer.ok() || answer.body.find(kSample) == std::string::npos) {
            check.detail = answer.ok() ? "its release does not say whether they keep up" : answer.describe();
            return check;
        }
        for (const auto line : split(answer.body, '\n')) {
            if (line.starts_with(kSample)) {
                const auto lag = static_cast<Seconds>(parse_number<double>(line.substr(kSample.size())).value_or(0));
                if (lag < kNotableLag) {
                    return {check.subject, Check::Status::ok, fmt::format("they keep up, with a lag of {} s", lag)};
                }
                return {check.subject, Check::Status::failed,
                        fmt::format("they are {} behind, so alerts come late or not at all", format_seconds(lag)),
                        "see the hub's log; give it more CPU, or raise [hub] resolution"};
            }
        }
        return {check.subject, Check::Status::ok, "it is not the leader, which runs them"};
    } catch (const Error& error) {
        check.detail = error.what();
        return check;
    }
}

}  // namespace

Checks check_hubs(const HubConfig& config) {
    Checks checks;
    for (const auto& url : config.urls) {
        checks.push_back(check_pushing(config, url));
        if (checks.back().status != Check::Status::failed) {
            checks.push_back(check_reading(config, url));
        }
        if (checks.back().status == Check::Status::ok) {
            checks.push_back(check_rules(config, url));
        }
    }
    return checks;
}

Checks check_receivers(const Receivers& receivers, bool only_hub_sends) {
    Checks checks;
    for (const auto& receiver : receivers) {
        try {
            std::ranges::move(ReceiverClient(receiver).check(), std::back_inserter(checks));
        } catch (const Error& error) {
            checks.push_back({"alerts to " + receiver.name, Check::Status::failed, error.what(), error.advice()});
        }
    }
    for (auto& check : checks) {
        if (only_hub_sends && check.status == Check::Status::failed) {
            check.status = Check::Status::limited;
            check.advice = "only the hub sends alerts: run `inquest doctor` there";
        }
    }
    return checks;
}

}  // namespace inquest
