#include "links/query/feeds.h"

#include <algorithm>

#include "links/ledger/multicast.h"
#include "links/query/slice_reader.h"

namespace inquest {
namespace {

void read_feeds(std::span<ledger::Slice> steps, Seconds every, const std::vector<std::string>& groups,
                const History& history, const LinkWatch& watch) {
    const TimeRange range{steps.front().range.since, steps.back().range.until};
    const auto step_at = [&](Seconds time) -> ledger::Slice& {
        const auto found =
            std::ranges::upper_bound(steps, time, {}, [](const ledger::Slice& each) { return each.range.until; });
        return found == steps.end() ? steps.back() : *found;
    };
    for (const auto* key : {"peer", "local"}) {
        for (const auto& [time, rows] : watch.hub_time.scan(
                 history, {&traffic::dataset(), range, every, ledger::usage_keys(), {}, {}, {{key, groups}}})) {
            step_at(time).traffic.merge(rows);
        }
    }
    for (const auto& [time, rows] : watch.hub_time.scan(
             history, {&silent_groups::dataset(), range, every, {"host", "group"}, {}, {}, {{"group", groups}}})) {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            step_at(time).silent_groups.emplace(rows.key(row, 0), rows.key(row, 1));
        }
    }
}

// With one more before the watch's range, and one after it.
std::vector<ledger::Slice> feed_steps(const History& history, const LinkWatch& watch,
                                      const std::vector<std::string>& groups, Seconds rows_of_a_step) {
    constexpr Seconds kMostRows = 200'000;
    constexpr Seconds kMostFeedSteps = 4000;
    const auto [since, until] = watch.range;
    const Seconds affordable = std::clamp<Seconds>(kMostRows / rows_of_a_step, 1, kMostFeedSteps);
    Seconds step = round_up((until - since + affordable - 1) / affordable, watch.unit);
    step = watch.step > 0 && step > watch.unit ? watch.step : step;
    std::vector<ledger::Slice> steps{empty_slice(watch, {since - watch.unit, since})};
    while (steps.back().range.until < until) {
        const Seconds start = steps.back().range.until;
        steps.push_back(empty_slice(watch, {start, std::min(until, round_down(start, step) + step)}));
    }
    steps.push_back(empty_slice(watch, {until, until + watch.unit}));
    read_feeds(std::span(steps).first(1), 0, groups, history, watch);
    read_feeds(std::span(steps).subspan(1, steps.size() - 2), step, groups, history, watch);
    read_feeds(std::span(steps).last(1), 0, groups, history, watch);
    return steps;
}

}  // namespace

Rows add_feeds(std::span<Joined> slices, const LinkInput& input, const LinkConfig& link, const LinkWatch& watch) {
    ledger::Names groups;
    std::uint64_t most_rows = 0;
    for (const auto& slice : slices) {
        groups.insert(slice.groups.begin(), slice.groups.end());
        most_rows = std::max({most_rows, slice.feed_rows, slice.groups.size()});
    }
    if (groups.empty()) {
        return Rows(ledger::subscribers::dataset());
    }
    const auto steps =
        feed_steps(input.history, watch, {groups.begin(), groups.end()}, static_cast<Seconds>(most_rows));
    auto feeds = ledger::charge_feeds(link, steps, watch.places, input.network);
    for (std::size_t step = 1, slice = 0; step + 1 < steps.size(); ++step) {
        while (slice + 1 < slices.size() && slices[slice].range.until <= steps[step].range.since) {
            ++slice;
        }
        slices[slice].entries.merge(feeds.entries[step]);
    }
    return std::move(feeds.subscribers);
}

}  // namespace inquest
