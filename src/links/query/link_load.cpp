#include "links/query/link_load.h"

#include <algorithm>

#include "core/select.h"
#include "links/ledger/losses.h"
#include "links/query/link_series.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

Demand demand_of(const Rows& entries, const std::string& service, Seconds seconds, const ledger::Names& full_classes) {
    constexpr double kSomeLoss = 0.001;
    constexpr double kStallingLoss = 0.5;
    Rows by_class(ledger::entries(), {"class"});
    by_class.merge(entries, {}, std::array{Filter{"service", {service}}});
    const auto sum = ledger::sum_of(by_class);
    const auto lost = ledger::lost_share(sum);
    const bool is_hindered = lost >= kSomeLoss || sum[ledger::queue_us] > 0;
    const bool waits = static_cast<Seconds>(sum[ledger::waiting_ms]) >= 500 * seconds;
    bool is_in_full_class = false;
    for (std::size_t row = 0; row < by_class.size(); ++row) {
        is_in_full_class |=
            full_classes.contains(by_class.key(row, 0)) && 2 * by_class.value(row, ledger::bytes) >= sum[ledger::bytes];
    }
    // TCP that gets next to nothing through waits for its timer, and sends little else than the same segment again.
    const bool is_stalled = lost > kStallingLoss && sum[ledger::retransmits] > 0;
    const bool is_timed = 2 * static_cast<Seconds>(sum[ledger::rtt_samples]) >= seconds;
    return {
        .offered = 8 * static_cast<double>(sum[ledger::offered_bytes]) / static_cast<double>(seconds),
        .is_held_back = is_stalled || (waits && is_hindered) || (is_in_full_class && (waits || is_hindered || !lost)),
        .loses = lost >= kNotableLoss,
        .is_content = is_timed && lost && !is_hindered && sum[ledger::waiting_ms] == 0};
}

void add_health(LinkLoad& load, const LinkConfig& link, const LinkPeriod& period) {
    const auto full = full_classes(link, period);
    for (const auto& [service, rate] : load.services) {
        load.demands[service] = demand_of(period.entries, service, load.seconds, full);
    }
    const auto rows = regroup(period.entries, {"dscp"}, {});
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const auto value = [&](ledger::Value measure) { return static_cast<double>(rows.value(row, measure)); };
        load.losses[std::string(rows.key(row, 0))] = {value(ledger::missing_bytes) - value(ledger::early_bytes),
                                                      value(ledger::judged_bytes)};
    }
    load.is_strained =
        !full.empty() || rows.total(ledger::queue_us) > 0 ||
        static_cast<double>(period.discards()) > kNotableLoss * static_cast<double>(rows.total(ledger::packets));
}

LinkLoad load_in(const LinkConfig& link, const LinkReport& report, Seconds start, const LinkPeriod& period) {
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
    add_health(load, link, period);
    return load;
}

}  // namespace

std::vector<LinkLoad> link_loads(const LinkInput& input, const LinkConfig& link, TimeRange range, Seconds step) {
    const auto report = report_on(input.with(Detail::of_users()), link, range, step, LinkSeconds::counted);
    std::vector<LinkLoad> loads;
    for (const auto& [start, period] : report.periods) {
        if (period.balance.bits_per_second()) {
            loads.push_back(load_in(link, report, start, period));
        }
    }
    return loads;
}

}  // namespace inquest
