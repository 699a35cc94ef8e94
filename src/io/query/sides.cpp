#include "io/query/sides.h"

#include <algorithm>

#include "io/query/storage.h"

namespace inquest {
namespace {

struct WatchedHosts {
    std::map<std::string, double> ops;
    std::map<std::string, std::vector<Coverage>> coverage;
    std::vector<Coverage> of_busy;

    WatchedHosts(const QueryInput& input, const Side& side) {
        const auto rows = select_requests(input.history, input.config,
                                          {.range = side.range, .by = {"host"}, .where = side.conditions()})
                              .rows();
        for (std::size_t row = 0; row < rows.size(); ++row) {
            ops[std::string(rows.key(row, 0))] = static_cast<double>(rows.value(row, io::ops));
        }
        for (const auto& interval : side_coverage(input.history, side)) {
            coverage[interval.host].push_back(interval);
            if (ops.contains(interval.host)) {
                of_busy.push_back(interval);
            }
        }
    }

    double seconds(const std::string& host, TimeRange range) const {
        const auto found = coverage.find(host);
        return found == coverage.end() ? 0 : static_cast<double>(watched_seconds(found->second, kAnyProtocol, range));
    }

    double seconds_of_any(TimeRange range) const {
        return static_cast<double>(watched_seconds(of_busy, kAnyProtocol, range));
    }
};

}  // namespace

std::vector<Coverage> side_coverage(const History& history, const Side& side) {
    return storage_coverage(history, side.range, side.conditions());
}

TimeRange watched_part(const History& history, const Side& side) {
    TimeRange part{side.range.until, side.range.since};
    for (const auto& interval : side_coverage(history, side)) {
        if (interval.range.overlaps(side.range)) {
            part = {std::min(part.since, interval.range.since), std::max(part.until, interval.range.until)};
        }
    }
    return part.length() > 0 ? TimeRange{std::max(part.since, side.range.since), std::min(part.until, side.range.until)}
                             : side.range;
}

std::vector<std::string> leave_out_unwatched_hosts(const QueryInput& input, Side& first, Side& second) {
    std::set<std::string> left_out;
    const std::array<std::pair<const Side*, WatchedHosts>, 2> both{
        {{&first, {input, first}}, {&second, {input, second}}}};
    for (const auto& [side, watched] : both) {
        const double whole = std::max(1.0, watched.seconds_of_any(side->range));
        for (const auto& [other_side, other] : both) {
            for (const auto& entry : other.ops) {
                const auto admits = [&](const Condition& each) {
                    return each.field != kHostKey || each.accepts(entry.first);
                };
                if (first.range != second.range && std::ranges::all_of(side->where, admits) &&
                    2 * watched.seconds(entry.first, side->range) < whole) {
                    left_out.insert(entry.first);
                }
            }
        }
    }
    return first.hosts_left_out = second.hosts_left_out = {left_out.begin(), left_out.end()};
}

std::set<Seconds> half_watched_steps(const QueryInput& input, const Side& side, TimeRange range, Seconds step) {
    constexpr double kMostMissing = 0.02;
    const WatchedHosts watched(input, side);
    std::set<Seconds> starts;
    for (Seconds start = round_down(range.since, step); start < range.until; start += step) {
        const TimeRange own{std::max(start, range.since), std::min(start + step, range.until)};
        const double any = watched.seconds_of_any(own);
        double expected = 0;
        double missing = 0;
        for (const auto& [host, ops] : watched.ops) {
            const double rate = ops / std::max(1.0, watched.seconds(host, range));
            expected += rate * any;
            missing += rate * (any - watched.seconds(host, own));
        }
        if (missing > kMostMissing * expected) {
            starts.insert(start);
        }
    }
    return 5 * std::ssize(starts) * step > 3 * range.length() ? std::set<Seconds>{} : starts;
}

}  // namespace inquest
