#include "daemon/hub_checks.h"

#include <fmt/core.h>

#include "base/error.h"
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

}  // namespace

Checks check_hubs(const HubConfig& config) {
    Checks checks;
    for (const auto& url : config.urls) {
        checks.push_back(check_pushing(config, url));
        if (checks.back().status != Check::Status::failed) {
            checks.push_back(check_reading(config, url));
        }
    }
    return checks;
}

}  // namespace inquest
