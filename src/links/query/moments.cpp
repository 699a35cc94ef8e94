#include "links/query/moments.h"

#include <algorithm>
#include <numeric>

#include "links/query/slice_reader.h"
#include "links/query/stored_ledger.h"

namespace inquest {
namespace {

constexpr Seconds kLongestRange = 6 * kHour;

using FrameBytes = std::vector<std::uint64_t>;  // For each second of a range.

double sum_of(const FrameBytes& bytes) {
    return static_cast<double>(std::reduce(bytes.begin(), bytes.end()));
}

// The plain sums of what the near end sent, and of what the far end received.
std::pair<FrameBytes, FrameBytes> sums_of_ends(const LinkInput& input, const LinkConfig& link, const LinkReport& report,
                                               TimeRange range) {
    FrameBytes sent(range.length());
    FrameBytes received(sent.size());
    ledger::TimeSet known;
    for (const auto& [unit, head, is_current] :
         report.has_stored ? stored_intervals(input, link, report.watch, range, 1) : std::vector<StoredInterval>{}) {
        if (is_current && head.range.length() == 1) {
            sent[head.range.since - range.since] = head.sent_bytes;
            received[head.range.since - range.since] = head.received_bytes;
            known.add(head.range);
        }
    }
    for (const auto hole : known.holes(range)) {
        for (const auto& [time, rows] : SliceReader(input, link, report.watch, hole).read_seconds(hole)) {
            for (std::size_t row = 0; hole.contains(time) && row < rows.size(); ++row) {
                const auto frames = [&, &own = rows](traffic::Value bytes, traffic::Value packets) {
                    return own.value(row, bytes) + own.value(row, packets) * link.framing_bytes;
                };
                if (std::ranges::count(link.carries, rows.key(row, 0), &SitePair::from) > 0) {
                    sent[time - range.since] += frames(traffic::sent_bytes, traffic::sent_packets);
                } else {
                    received[time - range.since] += frames(traffic::received_bytes, traffic::received_packets);
                }
            }
        }
    }
    return {std::move(sent), std::move(received)};
}

// What the link delivered, or with a switch at least a part of it. Empty if gateways, multicast or hosts without an
// agent make the sums something else.
FrameBytes seen_by_agents(const LinkInput& input, const LinkConfig& link, const LinkReport& report,
                          const LinkPeriod& total) {
    auto [sent, received] = sums_of_ends(input, link, report, total.range);
    const auto& balance = total.balance;
    const auto whole = static_cast<double>(balance.attributed_bytes + balance.framing_bytes);
    const auto is_whole = [&](double bytes) { return std::abs(bytes - whole) <= ledger::kNegligibleShare * whole; };
    if (!balance.is_routed() || (balance.switch_bytes && whole > 1.05 * static_cast<double>(*balance.switch_bytes))) {
        return {};
    }
    if (is_whole(sum_of(received))) {
        // A late tick makes one end's second long.
        if (sum_of(sent) >= (1 - ledger::kNegligibleShare) * whole) {
            std::ranges::transform(received, sent, received.begin(),
                                   [](auto in, auto out) { return std::min(in, out); });
        }
        return received;
    }
    if (balance.switch_bytes) {
        return sum_of(received) < whole ? received : FrameBytes{};
    }
    return is_whole(sum_of(sent)) ? sent : FrameBytes{};
}

}  // namespace

std::vector<Moment> seconds_of(const LinkInput& input, const LinkConfig& link, const LinkReport& report,
                               const LinkPeriod& total) {
    if (report.watch.unit > 1 || total.range.length() > kLongestRange || !report.capacities.link) {
        return {};
    }
    SwitchCounts counts;
    for (const auto& segment : report.segments) {
        if (!segment.poller.empty()) {
            read_switches(counts, input.history, link, segment, 1);
        }
    }
    const auto by_agents = seen_by_agents(input, link, report, total);
    std::vector<Moment> moments;
    for (Seconds time = total.range.since; time < total.range.until; ++time) {
        const TimeRange second{time, time + 1};
        const auto count = counts.find(time);
        if (total.balance.switch_bytes ? count == counts.end()
                                       : by_agents.empty() || !report.watch.any_agent.covers(second)) {
            continue;
        }
        // A switch's counter is cached for seconds, so agents see a short peak better.
        const auto bytes = std::max(count != counts.end() ? count->second.bytes() : 0,
                                    by_agents.empty() ? 0 : by_agents[time - total.range.since]);
        Moment& moment = moments.emplace_back(Moment{second, ledger::Balance{1, bytes}.use_of(report.capacities.link)});
        moment.is_full = moment.use >= ledger::kFullLink;
        for (std::size_t i = 0; count != counts.end() && i < link.members.size(); ++i) {
            moment.is_full |= ledger::Balance{1, count->second.members[i].bytes}.use_of(report.capacities.members[i]) >=
                              ledger::kFullLink;
        }
    }
    return moments;
}

}  // namespace inquest
