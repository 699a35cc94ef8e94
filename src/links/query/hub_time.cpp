#include "links/query/hub_time.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/passed_twice.h"
#include "links/ledger/timeline.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using Move = HubTime::Move;

// For this long after its clock was set, an agent may still note the skew from before.
constexpr Seconds kStaleSkewTime = 5;

// By how much a clock that is being slewed changes between two parts of its history.
constexpr Seconds kLargestDrift = 3;

double in_seconds(std::int64_t ns) {
    return static_cast<double>(ns) / kNsPerSecond;
}

TimeRange moved(TimeRange range, Seconds by) {
    return {range.since + by, range.until + by};
}

TimeRange common(TimeRange a, TimeRange b) {
    return {std::max(a.since, b.since), std::min(a.until, b.until)};
}

HostClocks unmoved_clocks(const History& history, TimeRange range) {
    const auto largest = clocks::largest_skews(history, range);
    auto skews = clocks::largest_skews(history, {range.until - 1, range.until});
    skews.insert(largest.begin(), largest.end());
    HostClocks result;
    for (const auto& [host, skew] : skews) {
        const auto widest = largest.contains(host) ? largest.at(host) : skew;
        result[host] = {in_seconds(skew.ahead_ns),
                        in_seconds(skew.error_ns) + std::abs(in_seconds(widest.ahead_ns) - in_seconds(skew.ahead_ns))};
    }
    return result;
}

// A host's history by its own clock.
struct OwnTime {
    ledger::TimeSet watched;
    ledger::TimeSet passed_twice;
    Seconds now = 0;
    std::optional<ClockSkew> skew_now;
};

std::map<std::string, OwnTime> own_times(const History& history, const SkewsByHost& skews,
                                         const std::vector<Coverage>& coverage, Seconds unit, Seconds now) {
    std::map<std::string, OwnTime> times;
    for (const auto& [host, samples] : skews) {
        times[host].now = now;
    }
    for (const auto& report : AgentReport::all_in(history)) {
        if (const auto own = times.find(report.host); own != times.end() && report.status.skew) {
            own->second.now = report.heard_ns / kNsPerSecond + shift_for(*report.status.skew, 1) + kStaleSkewTime;
            own->second.skew_now = report.status.skew;
        }
    }
    for (const auto& interval : coverage) {
        const auto own = times.find(interval.host);
        if (own == times.end() || interval.source != traffic::kSource) {
            continue;
        }
        if (interval.problem.empty()) {
            own->second.watched.add(interval.range);
        } else if (interval.problem == kPassedTwice) {
            // An agent says at once which time is going to pass twice.
            own->second.passed_twice.add({round_up(interval.range.since, unit),
                                          round_down(std::min(interval.range.until, own->second.now), unit)});
        }
    }
    return times;
}

// Samples of one setting of a clock.
struct Run {
    TimeRange sampled;
    ClockSkew first;
    ClockSkew last;
    double least_seconds = HUGE_VAL;
    double most_seconds = -HUGE_VAL;
    Move move{kAllTime};

    void add(const SkewSample& sample) {
        sampled.until = sample.at.until;
        last = sample.skew;
        least_seconds = std::min(least_seconds, in_seconds(last.ahead_ns) - in_seconds(last.error_ns));
        most_seconds = std::max(most_seconds, in_seconds(last.ahead_ns) + in_seconds(last.error_ns));
    }
};

// The clock was set in the longest break of the host's history between the two. Without one, it drifted.
void part(Run& earlier, Run& later, const OwnTime& own, Seconds unit) {
    const TimeRange between{earlier.sampled.until - 1 - kStaleSkewTime, later.sampled.since + 1};
    const TimeRange both{std::max(earlier.sampled.since, earlier.move.own.since), later.sampled.until};
    auto breaks = own.watched.holes(both);
    std::ranges::copy(own.passed_twice.within(both), std::back_inserter(breaks));
    std::erase_if(breaks, [&](TimeRange each) { return !each.overlaps(between); });
    if (!breaks.empty()) {
        const auto longest = std::ranges::max(breaks, {}, &TimeRange::length);
        earlier.move.own.until = round_up(longest.since, unit);
        later.move.own.since = std::max(earlier.move.own.until, round_down(longest.until, unit));
        return;
    }
    earlier.move.own.until = later.move.own.since =
        round_down(std::midpoint(earlier.sampled.until, later.sampled.since), unit);
    if (const Seconds left_out = earlier.move.shift - later.move.shift; left_out <= kLargestDrift * unit) {
        earlier.move.drift = std::max<Seconds>(left_out, 0);
    }
}

std::vector<Run> runs_of(std::span<const SkewSample> samples, const OwnTime& own, Seconds unit, Seconds grain) {
    std::vector<Run> runs;
    for (const auto& sample : samples) {
        if (own.passed_twice.seconds_in(sample.at) > 0) {
            continue;
        }
        const Seconds shift = shift_for(sample.skew, grain);
        if (runs.empty() || (shift != runs.back().move.shift && !is_same_skew(sample.skew, runs.back().first))) {
            runs.push_back({.sampled = sample.at, .first = sample.skew, .move = {kAllTime, shift}});
        }
        runs.back().add(sample);
    }
    for (std::size_t i = 1; i < runs.size(); ++i) {
        part(runs[i - 1], runs[i], own, unit);
    }
    return runs;
}

std::vector<Move> moves_of(std::span<const Run> runs, std::span<const SkewSample> samples, const OwnTime& own,
                           Seconds grain) {
    std::vector<Move> moves;
    const std::array unmeasured{Run{}};
    for (const auto& run : runs.empty() ? unmeasured : runs) {
        for (const auto once : own.passed_twice.holes(run.move.own)) {
            moves.push_back({once, run.move.shift, false, once.until == run.move.own.until ? run.move.drift : 0});
        }
    }
    for (const auto twice : own.passed_twice.within(kAllTime)) {
        std::vector<ClockSkew> settings;
        const auto add = [&](ClockSkew skew) {
            if (std::ranges::none_of(settings, [&](ClockSkew known) {
                    return is_same_skew(known, skew) || shift_for(known, grain) == shift_for(skew, grain);
                })) {
                settings.push_back(skew);
                moves.push_back({twice, shift_for(skew, grain), true});
            }
        };
        // Of two samples in one step only the larger is kept, so those beside it count too.
        for (const auto& sample : samples) {
            if (sample.at.overlaps({twice.since - kMinute, twice.until + kMinute})) {
                add(sample.skew);
            }
        }
        if (settings.size() == 1) {
            add(own.skew_now.value_or(ClockSkew{}));
        }
    }
    return moves;
}

std::optional<HostClock> clock_in(std::span<const Run> runs, TimeRange range) {
    std::optional<HostClock> clock;
    double worst_seconds = 0;
    for (const auto& run : runs) {
        const auto shift = static_cast<double>(run.move.shift);
        if (moved(run.move.own, -run.move.shift).overlaps(range)) {
            worst_seconds = std::max({worst_seconds, run.most_seconds - shift, shift - run.least_seconds});
            if (const double ahead = in_seconds(run.last.ahead_ns);
                !clock || std::abs(ahead) > std::abs(clock->ahead_seconds)) {
                clock = {ahead, 0, run.move.shift};
            }
        }
    }
    if (clock) {
        clock->doubt_seconds = worst_seconds - std::abs(clock->ahead_seconds - static_cast<double>(clock->shift));
    }
    return clock;
}

}  // namespace

HubTime::HubTime(const History& history, TimeRange range, Seconds unit, Seconds grain, Seconds now)
    : unit_(unit), clocks_(unmoved_clocks(history, range)) {
    const auto skews = skews_around(history, range, unit, now);
    TimeRange wide = range;
    for (const auto& [host, samples] : skews) {
        for (const auto& [at, skew] : samples) {
            const Seconds shift = shift_for(skew, grain);
            wide = {std::min({wide.since, at.since, range.since + shift}),
                    std::max({wide.until, at.until, range.until + shift})};
        }
    }
    const auto own_coverage = history.coverage({std::max<Seconds>(wide.since, 0), wide.until});
    if (!skews.empty()) {
        for (const auto& [host, own] : own_times(history, skews, own_coverage, unit, now)) {
            const auto runs = runs_of(skews.at(host), own, unit, grain);
            moves_[host] = moves_of(runs, skews.at(host), own, grain);
            clocks_.erase(host);
            if (const auto clock = clock_in(runs, range)) {
                clocks_[host] = *clock;
            }
        }
    }
    move_coverage(own_coverage);
}

void HubTime::move_coverage(const std::vector<Coverage>& own) {
    for (const auto& interval : own) {
        const auto moves = moves_.find(interval.host);
        if (moves == moves_.end()) {
            unmoved_.insert(interval.host);
            coverage_.push_back(interval);
            continue;
        }
        for (const auto& move : moves->second) {
            auto part = common(interval.range, move.own);
            if (part.length() > 0 && move.passed_twice == (interval.problem == kPassedTwice)) {
                part.until += part.until == move.own.until ? move.drift : 0;
                coverage_.emplace_back(interval).range = moved(part, -move.shift);
            }
        }
    }
}

HubTime::Steps HubTime::scan(const History& history, const Selection& wanted, Passed passed) const {
    std::map<std::tuple<Seconds, Seconds, Seconds>, std::vector<std::string>> hosts_by_part;
    if (passed != Passed::twice && (moves_.empty() || !unmoved_.empty())) {
        hosts_by_part[{wanted.range.since, wanted.range.until, 0}].assign(unmoved_.begin(), unmoved_.end());
    }
    for (const auto& [host, moves] : moves_) {
        for (const auto& move : moves) {
            const auto part = common(moved(wanted.range, move.shift), move.own);
            if (part.length() > 0 && passed != (move.passed_twice ? Passed::once : Passed::twice)) {
                hosts_by_part[{part.since, part.until, move.shift}].push_back(host);
            }
        }
    }
    Steps steps;
    for (const auto& [part, hosts] : hosts_by_part) {
        const auto [since, until, shift] = part;
        auto selection = wanted;
        selection.range = {since, until};
        selection.step = wanted.step != 0 && shift % wanted.step != 0 ? unit_ : wanted.step;
        if (!moves_.empty()) {
            selection.filters.push_back({std::string(kHostKey), hosts});
        }
        for (auto& [start, rows] : select(history, selection).steps) {
            steps.emplace_back(start - shift, std::move(rows));
        }
    }
    return steps;
}

Seconds HubTime::own_time(std::string_view host, Seconds time) const {
    if (const auto moves = moves_.find(host); moves != moves_.end()) {
        for (const auto& move : moves->second) {
            if (move.own.contains(time + move.shift)) {
                return time + move.shift;
            }
        }
    }
    return time;
}

}  // namespace inquest
