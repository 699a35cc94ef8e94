#include "links/rules/growth.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "alerting/rises.h"
#include "base/units.h"
#include "links/query/link_load.h"

namespace inquest {
namespace {

// Nothing if no second of the range is known.
std::optional<Rates> use_of_link(const History& history, const Config& config, const std::string& link, TimeRange range,
                                 Seconds now) {
    Rates rates;
    double seconds = 0;
    for (const auto& load : link_loads(history, config, link, range, range.length(), now)) {
        const auto weight = static_cast<double>(load.seconds);
        seconds += weight;
        for (const auto& [who, rate] : load.by_user_and_service) {
            rates[who] += rate * weight;
        }
        rates[{"(unexplained)", ""}] += load.unexplained.value_or(0) * weight;
    }
    for (auto& [who, rate] : rates) {
        rate = std::max(0.0, rate / seconds);
    }
    return seconds > 0 ? std::optional(rates) : std::nullopt;
}

}  // namespace

void add_growing_users(Finding& finding, const History& history, const Config& config, const std::string& link,
                       TimeRange during, Seconds now) {
    const auto before = use_of_link(history, config, link, just_before(during), now);
    const auto after = use_of_link(history, config, link, during, now);
    std::vector<Evidence> entries;
    std::vector<std::string> phrases;
    for (const auto& rise : before&& after ? rises_between(*before, *after) : std::vector<Rise>{}) {
        const auto& [user, service] = rise.who;
        entries.push_back({{"user", user},
                           {"service", service.empty() ? Evidence() : Evidence(service)},
                           {"before_bits_per_second", rounded(rise.before)},
                           {"bits_per_second", rounded(rise.during)}});
        phrases.push_back(fmt::format("{}{} ({} to {})", user, service.empty() ? "" : " through " + service,
                                      format_bits_per_second(std::round(rise.before)),
                                      format_bits_per_second(std::round(rise.during))));
    }
    add_list(finding, "grew", entries, "Traffic rose", std::move(phrases));
}

}  // namespace inquest
