#include "links/query/link_load.h"

#include <algorithm>

#include "base/error.h"
#include "traffic/model/datasets.h"

namespace inquest {

std::vector<LinkLoad> link_loads(const History& history, const Config& config, const std::string& link, TimeRange range,
                                 Seconds step, Seconds now) {
    const auto ledger = answer({.command = "explain",
                                .subject = link,
                                .range = range,
                                .now = now,
                                .by = {"service", "user"},
                                .limit = 0,
                                .every = step},
                               history, config);
    const auto steps = std::find_if(ledger.sections.begin(), ledger.sections.end(),
                                    [](const Table& section) { return section.name == "steps"; });
    if (steps == ledger.sections.end()) {
        throw Error("the ledger of " + link + " has no steps");
    }
    step = static_cast<Seconds>(number_of(ledger.figure("step_seconds")).value_or(step));

    std::map<Seconds, LinkLoad> loads;
    for (std::size_t row = 0; row < steps->rows.size(); ++row) {
        const double seconds = number_of(steps->at(row, "seconds")).value_or(0);
        const auto rate = [&](std::string_view column) {
            const auto bytes = number_of(steps->at(row, column));
            return bytes ? std::optional(*bytes * 8 / seconds) : std::nullopt;
        };
        if (seconds > 0) {
            const auto start = std::get<std::int64_t>(steps->at(row, "time"));
            loads[start] = {
                .range = {std::max(start, ledger.range.since), std::min(start + step, ledger.range.until)},
                .seconds = static_cast<Seconds>(seconds),
                .total = rate("switch_bytes")
                             .value_or(rate("attributed_bytes").value_or(0) + rate("framing_bytes").value_or(0)),
                .capacity = number_of(ledger.figure("capacity_bits_per_second")),
                .unexplained = rate("unexplained_bytes"),
                .uncertainty = rate("uncertainty_bytes").value_or(0)};
        }
    }
    for (std::size_t row = 0; row < ledger.rows.size(); ++row) {
        const auto found = loads.find(std::get<std::int64_t>(ledger.at(row, "time")));
        if (found == loads.end()) {
            continue;
        }
        auto& load = found->second;
        const double rate = number_of(ledger.at(row, "bytes")).value_or(0) * 8 / static_cast<double>(load.seconds);
        const auto name = [&](std::string_view field) {
            const auto* text = std::get_if<std::string>(&ledger.at(row, field));
            return text != nullptr ? *text : std::string();
        };
        const auto user = name("user");
        const auto service = name("service");
        (service.empty() ? load.users[user] : load.services[service]) += rate;
        load.by_user_and_service[{user, service}] += rate;
    }

    std::vector<LinkLoad> result;
    result.reserve(loads.size());
    for (auto& [start, load] : loads) {
        load.agents_missing = std::any_of(ledger.gaps.begin(), ledger.gaps.end(), [&, of = load.range](const Gap& gap) {
            return gap.source == traffic::kSource && gap.range.overlaps(of);
        });
        result.push_back(std::move(load));
    }
    return result;
}

}  // namespace inquest
