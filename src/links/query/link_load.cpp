#include "links/query/link_load.h"

#include <algorithm>

#include "core/select.h"
#include "links/query/link_report.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

LinkLoad load_in(const LinkReport& report, Seconds start, const LinkPeriod& period) {
    const auto& balance = period.balance;
    const auto rate = [&](auto bytes) { return static_cast<double>(bytes) * 8 / static_cast<double>(balance.seconds); };
    const auto unexplained = balance.unexplained_bytes();
    const auto [since, until] = report.watch.range;
    LinkLoad load{.range = {std::max(start, since), std::min(start + report.watch.step, until)},
                  .seconds = balance.seconds,
                  .total = rate(balance.switch_bytes.value_or(balance.attributed_bytes + balance.framing_bytes)),
                  .capacity = report.capacities.link,
                  .unexplained = unexplained ? std::optional(rate(*unexplained)) : std::nullopt,
                  .uncertainty = balance.switch_bytes ? rate(balance.uncertainty_bytes) : 0,
                  .highest_use = report.highest_use(period),
                  .full_member = report.full_member(period)};
    load.agents_missing = std::ranges::any_of(
        report.gaps, [&](const Gap& gap) { return gap.source == traffic::kSource && gap.range.overlaps(load.range); });
    const auto rows = regroup(period.entries, {"user", "service"}, {});
    for (std::size_t row = 0; balance.is_routed() && row < rows.size(); ++row) {
        const std::string user(rows.key(row, 0));
        const std::string service(rows.key(row, 1));
        const double own = rate(rows.value(row, ledger::bytes));
        (service.empty() ? load.users[user] : load.services[service]) += own;
    }
    return load;
}

}  // namespace

std::vector<LinkLoad> link_loads(const History& history, const Config& config, const std::string& link, TimeRange range,
                                 Seconds step, Seconds now) {
    const auto& network = config.get<Network>();
    const auto report =
        report_on({history, network, now}, link_named(network, link), range, step, LinkSeconds::counted);
    std::vector<LinkLoad> loads;
    for (const auto& [start, period] : report.periods) {
        if (period.balance.bits_per_second()) {
            loads.push_back(load_in(report, start, period));
        }
    }
    return loads;
}

}  // namespace inquest
