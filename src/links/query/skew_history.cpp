#include "links/query/skew_history.h"

#include <cmath>

#include "core/gaps.h"
#include "core/passed_twice.h"
#include "core/time_windows.h"
#include "links/query/change_scan.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

// Each round looks where the skews that the one before found would have filed the range.
constexpr int kMostRounds = 3;

struct Measured {
    ClockSkew skew;

    static bool is_steady() { return true; }
    bool continues(const Measured& earlier) const { return is_same_skew(skew, earlier.skew); }
};

std::vector<HostStates<Measured>> read_skews(const History& history, const Filter& hosts, TimeRange range,
                                             Seconds step) {
    std::vector<HostStates<Measured>> steps;
    range.since = std::max<Seconds>(range.since, 0);
    if (range.length() <= 0) {
        return steps;
    }
    const auto scanned = history.scan({&clocks::dataset(), range, {"host"}, {hosts}, step});
    for (const auto& [start, rows] : scanned.steps) {
        auto& states = steps.emplace_back();
        states.range = {std::max(start, range.since), std::min(start + scanned.step, range.until)};
        for (std::size_t row = 0; row < rows.size(); ++row) {
            states.by_host.emplace(rows.key(row, 0), Measured{clocks::largest_skew(rows, row)});
        }
    }
    return steps;
}

// The hosts whose clocks may have been wrong, and by how much.
struct Suspects {
    std::set<std::string> hosts;
    std::set<Seconds> shifts{0};

    void note(const std::string& host, ClockSkew skew) {
        if (const Seconds shift = shift_for(skew, 1); shift != 0) {
            hosts.insert(host);
            shifts.insert(shift);
        }
    }

    std::vector<TimeRange> windows(TimeRange range, Seconds unit) const {
        std::vector<TimeRange> all;
        all.reserve(shifts.size());
        for (const Seconds shift : shifts) {
            all.push_back({round_down(std::max<Seconds>(range.since + shift - kMinute, 0), std::max(unit, kMinute)),
                           round_up(std::max<Seconds>(range.until + shift + kMinute, 0), std::max(unit, kMinute))});
        }
        return windows_over(all);
    }
};

// A clock that was far off has filed its measurements outside the range, and has left a gap in it.
void look_behind_gaps(Suspects& suspects, const History& history, const std::vector<Coverage>& coverage,
                      const std::set<std::string>& gone, TimeRange range, Seconds now) {
    std::set<std::string> absent;
    for (const auto& gap : find_gaps(coverage, traffic::kSource, range, now)) {
        if (!gap.host.empty() && !gone.contains(gap.host)) {
            absent.insert(gap.host);
        }
    }
    if (absent.empty()) {
        return;
    }
    std::vector<TimeRange> places{{range.since - kDay, range.since}, {range.until, range.until + kDay}};
    for (const auto& interval : coverage) {
        if (absent.contains(interval.host) && interval.range.until < range.since - kDay) {
            places.push_back({interval.range.until - kMinute, interval.range.until});
        }
    }
    for (const auto& interval : history.coverage({now, kAllTime.until})) {
        if (absent.contains(interval.host) && interval.range.until > now + kHour) {
            places.push_back({std::max(interval.range.since, now), interval.range.until});
        }
    }
    const Filter hosts{std::string(kHostKey), {absent.begin(), absent.end()}};
    for (const auto window : windows_over(places)) {
        for (const auto& step : read_skews(history, hosts, window, kHour)) {
            for (const auto& [host, measured] : step.by_host) {
                suspects.note(host, measured.skew);
            }
        }
    }
}

Suspects suspects_in(const History& history, TimeRange range, Seconds now) {
    Suspects suspects;
    const TimeRange around{std::max<Seconds>(range.since - kMinute, 0), range.until + kMinute};
    const auto rows = history.scan({&clocks::dataset(), around, {"host"}}).rows();
    for (std::size_t row = 0; row < rows.size(); ++row) {
        suspects.note(std::string(rows.key(row, 0)), clocks::largest_skew(rows, row));
    }
    std::set<std::string> gone;
    for (const auto& report : AgentReport::all_in(history)) {
        if (report.heard_ns / kNsPerSecond + kSilentAfter < range.since) {
            gone.insert(report.host);
        } else {
            suspects.note(report.host, report.status.skew.value_or(ClockSkew{}));
        }
    }
    const auto coverage = history.coverage(range);
    for (const auto& interval : coverage) {
        if (interval.problem == kPassedTwice && interval.range.overlaps(range)) {
            suspects.hosts.insert(interval.host);
        }
    }
    look_behind_gaps(suspects, history, coverage, gone, range, now);
    return suspects;
}

}  // namespace

Seconds shift_for(ClockSkew skew, Seconds grain) {
    const double grains = static_cast<double>(skew.ahead_ns) / kNsPerSecond / static_cast<double>(grain);
    return std::abs(skew.ahead_ns) > skew.error_ns ? std::llround(grains) * grain : 0;
}

bool is_same_skew(ClockSkew a, ClockSkew b) {
    const auto apart_ns = std::abs(static_cast<double>(a.ahead_ns) - static_cast<double>(b.ahead_ns));
    return apart_ns <= kNsPerSecond + static_cast<double>(a.error_ns) + static_cast<double>(b.error_ns);
}

SkewsByHost skews_around(const History& history, TimeRange range, Seconds unit, Seconds now) {
    auto suspects = suspects_in(history, range, now);
    const Filter hosts{std::string(kHostKey), {suspects.hosts.begin(), suspects.hosts.end()}};
    const auto read = [&](TimeRange part, Seconds step) { return read_skews(history, hosts, part, step); };
    SkewsByHost samples;
    std::vector<TimeRange> windows;
    for (int round = 0; round < kMostRounds && !hosts.values.empty() && windows != suspects.windows(range, unit);
         ++round) {
        windows = suspects.windows(range, unit);
        samples.clear();
        for (const auto window : windows) {
            for (const auto& step : scan_for_changes<Measured>(window, unit, read)) {
                for (const auto& [host, measured] : step.by_host) {
                    samples[host].push_back({step.range, measured.skew});
                    suspects.note(host, measured.skew);
                }
            }
        }
    }
    return samples;
}

}  // namespace inquest
