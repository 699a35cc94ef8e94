#include "alerting/own_health.h"

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "base/units.h"

namespace inquest {
namespace {

constexpr Seconds kReceiverFailsFor = 2 * kMinute;

std::string reason_in(const std::exception_ptr& failure) {
    try {
        std::rethrow_exception(failure);
    } catch (const std::exception& error) {
        return error.what();
    }
}

// It ends by itself, once it has not been raised for `lasts`.
Finding& raise(Round& round, const std::string& what, const char* kind, std::string_view severity, Seconds lasts,
               const std::string& text) {
    const auto& host = round.duties.own_host;
    const auto key = fmt::format("alerting\n{}\n{}", host, what);
    Finding* finding = round.alerts.find(key);
    if (finding == nullptr) {
        finding = &round.alerts.open({.key = key,
                                      .kind = kind,
                                      .severity = std::string(severity),
                                      .started_at = round.now,
                                      .detected_at = round.now,
                                      .evidence = evidence_text({{"text", text}, {"command", "inquest doctor"}})});
        finding->concerns("host", host.empty() ? "(hub)" : host);
    }
    finding->sources["latest"] = {round.now, round.now + lasts, true};
    return *finding;
}

}  // namespace

void watch_own_health(Round& round) {
    if (round.lag >= kNotableLag) {
        raise(round, "lag", "rules-behind", kPage, 2 * kMinute,
              fmt::format("The rules for {} are {} behind, so alerts come late or not at all. {}", round.lagging,
                          format_seconds(round.lag),
                          round.failure ? fmt::format("A rule fails: {}.", reason_in(round.failure))
                                        : "Give it more CPU, or raise [hub] resolution."));
    }
    if (round.baselines.is_crowded()) {
        raise(round, "series", "unwatched-series", kNotice, kHour,
              fmt::format("{} series are watched, which is the limit. Until some have been idle for an hour, new users "
                          "and tenants are not watched for shifts. Links, services, SLAs and stuck requests still are.",
                          round.baselines.limit()));
    }
    for (const auto& [name, since, reason] : round.duties.failing_receivers) {
        if (round.now - since >= kReceiverFailsFor) {
            raise(round, "receiver\n" + name, "undelivered", kPage, 30,
                  fmt::format("At least one alert has not reached {} since {}: {}.", name, format_time(since), reason))
                .concerns("receiver", name);
        }
    }
    round.alerts.close_lapsed("alerting\n", round.now);
}

}  // namespace inquest
