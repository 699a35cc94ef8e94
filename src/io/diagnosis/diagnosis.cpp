#include "io/diagnosis/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include <fmt/core.h>

#include "core/own_host.h"
#include "io/model/errors.h"
#include "io/model/shapes.h"

namespace inquest::io {
namespace {

using Degree = Trouble::Degree;

// How many seconds a trouble must have to be no noise.
constexpr Seconds kShortestTrouble = 3;
constexpr Seconds kShortestMildTrouble = 8;
constexpr Seconds kShortestDoubt = 10;

// A stretch goes on through so many seconds in which all is well, or in which nothing is asked.
constexpr Seconds kLongestLull = 2;
constexpr Seconds kLongestSilence = 2 * kMinute;

// Failures, and requests that break a promise, may be this far apart.
constexpr Seconds kLongestLullOfFew = 15;

// Fragments that are each too short add up, if they come so often.
constexpr Seconds kRecursWithin = kMinute;
constexpr Seconds kLeastRecurring = 6;

// The harm of a second. That of a slow one is the number of times that its latency has doubled.
constexpr double kHarmOfOutage = 12;
constexpr double kMostHarmOfSlowness = 10;
constexpr double kLeastHarmOfSlowness = 0.3;
constexpr double kHarmOfLockWait = 0.2;

struct Sign {
    const Moment* moment;
    Trouble trouble;

    const Latency& latency() const { return trouble.is_of_some ? moment->slowed : moment->latency; }
};

// Troubled steps that follow each other.
using Stretch = std::vector<Sign>;

Seconds seconds_of(const Stretch& stretch, const auto& counts) {
    return std::accumulate(stretch.begin(), stretch.end(), Seconds{0}, [&](Seconds sum, const Sign& sign) {
        return sum + (counts(sign.trouble) ? sign.trouble.seconds : 0);
    });
}

Seconds seconds_of(const Stretch& stretch) {
    return seconds_of(stretch, [](const Trouble&) { return true; });
}

// The steps with requests that lie between two others.
Seconds seconds_between(const Moment* earlier, const Moment* later) {
    return std::accumulate(earlier + 1, later, Seconds{0},
                           [](Seconds sum, const Moment& moment) { return sum + moment.range.length(); });
}

bool follows(const Sign& earlier, const Sign& later, Seconds lull) {
    return later.moment->range.since - earlier.moment->range.until <= std::max(lull, kLongestSilence) &&
           seconds_between(earlier.moment, later.moment) <= lull;
}

Verdict leading_verdict(const Stretch& stretch) {
    std::map<std::string_view, Seconds> causes;
    std::map<std::string_view, std::map<std::string_view, Seconds>> reasons;
    for (const auto& [moment, trouble] : stretch) {
        causes[cause_of(trouble.state)] += trouble.seconds;
        reasons[trouble.state][trouble.reason] += trouble.seconds;
    }
    const auto commonest = [](const auto& counts) {
        return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
    };
    const auto with_reason = [&](std::string_view state) {
        return Verdict{std::string(state), std::string(commonest(reasons.at(state)))};
    };
    // The wait for a server that restarts is one, whether it is unreachable or recovering.
    if (seconds_of(stretch, [](const Trouble& each) { return each.state == rpc::kServerRestarting; }) >=
        kShortestTrouble) {
        return with_reason(rpc::kServerRestarting);
    }
    // A probe takes some seconds, so doubt at the start gives way to what was found out.
    const Seconds sure = seconds_of(stretch) - causes[""];
    if (sure == 0 || (sure < kShortestTrouble && sure <= causes[""])) {
        return with_reason(reasons.contains(rpc::kUncertain) ? rpc::kUncertain : reasons.begin()->first);
    }
    causes.erase("");
    const auto cause = commonest(causes);
    if (5 * causes[cause] < 3 * sure) {
        return {std::string(rpc::kUncertain), "the signs change from second to second"};
    }
    std::map<std::string_view, Seconds> states;
    for (const auto& [moment, trouble] : stretch) {
        states[trouble.state] += cause_of(trouble.state) == cause ? trouble.seconds : 0;
    }
    return with_reason(commonest(states));
}

bool has_lasted(const Stretch& stretch, std::string_view state) {
    const Seconds seconds = seconds_of(stretch);
    const Seconds spanned = stretch.size() == 1 ? 0 : seconds_between(stretch.front().moment, stretch.back().moment);
    const bool is_clear =
        seconds_of(stretch, [](const Trouble& each) { return each.degree != Degree::mild; }) >= kShortestTrouble;
    const bool is_dense = stretch.front().moment->range.length() > 1 || 10 * seconds >= 7 * spanned;
    const bool is_stall =
        std::ranges::count(stretch, Degree::stalled, [](const Sign& sign) { return sign.trouble.degree; }) > 1;
    return (is_clear || (seconds >= kShortestMildTrouble && is_dense)) &&
           (state != rpc::kUncertain || seconds >= kShortestDoubt || is_stall);
}

std::vector<Stretch> stretches_of(const std::vector<Sign>& signs, Seconds lull) {
    std::vector<Stretch> stretches;
    for (const auto& sign : signs) {
        if (stretches.empty() || !follows(stretches.back().back(), sign, lull)) {
            stretches.emplace_back();
        }
        stretches.back().push_back(sign);
    }
    return stretches;
}

// A stretch is cut where one cause that has lasted gives way to another. A flicker stays with its neighbour.
std::vector<Stretch> cut_by_cause(const Stretch& whole) {
    std::vector<Stretch> runs;
    for (const auto& sign : whole) {
        if (runs.empty() || cause_of(runs.back().back().trouble.state) != cause_of(sign.trouble.state)) {
            runs.emplace_back();
        }
        runs.back().push_back(sign);
    }
    std::vector<Stretch> stretches;
    std::optional<std::string> settled;  // The state of the last run that lasted.
    for (const auto& run : runs) {
        const auto state = leading_verdict(run).state;
        const bool lasts = has_lasted(run, state) && (state != rpc::kUncertain || seconds_of(run) >= kShortestDoubt);
        // A server that restarts cannot be reached first.
        const bool is_new = lasts && settled && cause_of(*settled) != cause_of(state) &&
                            !(*settled == rpc::kUnreachable && state == rpc::kServerRestarting);
        if (stretches.empty() || is_new) {
            stretches.emplace_back();
        }
        stretches.back().insert(stretches.back().end(), run.begin(), run.end());
        settled = lasts ? state : settled;
    }
    return stretches;
}

double harm_of(const Sign& sign) {
    const Trouble& trouble = sign.trouble;
    const auto seconds = static_cast<double>(trouble.seconds);
    if (trouble.state == rpc::kLockWait) {
        return seconds * kHarmOfLockWait;
    }
    if (trouble.degree == Degree::stalled) {
        return seconds * kHarmOfOutage;
    }
    const double doublings = std::log2((sign.latency().total_ns + 1) / (sign.latency().usual_total_ns + 1));
    return seconds * std::clamp(doublings, kLeastHarmOfSlowness, kMostHarmOfSlowness);
}

// A series that is noisy by itself must rise further. Differences between neighbours do not see a shift.
double ratio_beyond_noise(std::span<const Moment> moments, double ratio) {
    constexpr double kDeviationsInMedianSteps = 3.5;
    constexpr double kHighestRatio = 10;
    std::vector<double> steps;
    std::optional<double> before;
    for (const auto& moment : moments) {
        if (const Latency& latency = moment.latency; latency.total_ns > 0 && latency.usual_total_ns > 0) {
            const double level = std::log(latency.total_ns / latency.usual_total_ns);
            steps.push_back(std::abs(level - before.value_or(level)));
            before = level;
        }
    }
    if (steps.empty()) {
        return ratio;
    }
    const auto median = steps.begin() + std::ssize(steps) / 2;
    std::ranges::nth_element(steps, median);
    return std::clamp(std::exp(kDeviationsInMedianSteps * *median), ratio, kHighestRatio);
}

// Slow requests that are too few to move the mean did not get slow on a path that all of them take.
Verdict blame_for_broken_promise(const Moment& moment, double limit_ns) {
    Latency latency = moment.latency;
    if (!latency.is_slower(kUnusualRatio) && latency.mean_ns() < limit_ns &&
        latency.slowest_ns > 1.5 * latency.mean_ns()) {
        if (is_congested(moment.connection.state)) {
            return moment.connection;
        }
        latency.parts.network_ns = 0;
    }
    return blame(latency, moment.connection, limit_ns);
}

class Diagnoser {
public:
    Diagnoser(std::span<const Moment> moments, TimeRange range, Thresholds thresholds)
        : moments_(moments), range_(range) {
        thresholds.ratio = ratio_beyond_noise(moments, thresholds.ratio);
        std::optional<Trouble> before;
        for (const auto& moment : moments) {
            before = trouble_in(moment, before, thresholds);
            if (before) {
                (before->degree == Degree::usual ? usual_ : unusual_).push_back({&moment, *before});
            }
            // What fails for want of a connection is part of that outage.
            if (moment.failed > 0 && !(before && before->state == rpc::kUnreachable)) {
                const auto seconds = std::min(moment.range.length(), static_cast<Seconds>(moment.failed));
                failures_.push_back({&moment, {{std::string(rpc::kErrors)}, Degree::stalled, seconds}});
            }
            if (const auto waited = static_cast<Seconds>(moment.waits.lock_ns / kNsPerSecond); waited > 0) {
                locks_.push_back(
                    {&moment,
                     {{std::string(rpc::kLockWait)}, Degree::marked, std::min(waited, moment.range.length())}});
            }
        }
    }

    std::vector<Episode> episodes() && {
        for (const auto& whole : stretches_of(unusual_, kLongestLull)) {
            std::ranges::for_each(cut_by_cause(whole), [&](const Stretch& stretch) { add(stretch); });
        }
        add_recurring();
        add_broken_promises();
        add_usual_slowness();
        // One failure may end a job.
        for (const auto& stretch : stretches_of(failures_, kLongestLullOfFew)) {
            add(stretch, true);
        }
        for (const auto& stretch : stretches_of(locks_, kLongestLull)) {
            add(stretch);
        }
        std::ranges::stable_sort(episodes_, is_worse);
        return std::move(episodes_);
    }

private:
    bool is_explained(TimeRange range) const {
        return std::ranges::any_of(explained_, [&](TimeRange span) { return span.overlaps(range); });
    }

    void add_recurring() {
        auto fragments = unusual_;
        std::erase_if(fragments, [&](const Sign& sign) {
            return sign.trouble.degree == Degree::mild || is_explained(sign.moment->range);
        });
        for (const auto& stretch : stretches_of(fragments, kRecursWithin)) {
            if (seconds_of(stretch) >= kLeastRecurring && stretches_of(stretch, kLongestLull).size() > 2 &&
                stretch.back().moment->range.overlaps(range_)) {
                const TimeRange span{stretch.front().moment->range.since, stretch.back().moment->range.until};
                std::erase_if(episodes_, [&](const Episode& episode) {
                    return !episode.has_lasted && episode.range.overlaps(span);
                });
                add(stretch, true);
                episodes_.back().is_recurring = true;
            }
        }
    }

    void add_broken_promises() {
        std::vector<Sign> signs;
        for (const auto& moment : moments_) {
            const double limit_ns = moment.broken_promise_ns.value_or(INFINITY);
            if (moment.latency.slowest_ns > limit_ns && moment.range.overlaps(range_) && !is_explained(moment.range)) {
                signs.push_back(
                    {&moment, {blame_for_broken_promise(moment, limit_ns), Degree::marked, moment.range.length()}});
            }
        }
        // Where an incident begins or ends, its window has slow requests too.
        const auto is_edge = [&](const Stretch& stretch) {
            const TimeRange around{stretch.front().moment->range.since - kLongestLull,
                                   stretch.back().moment->range.until + kLongestLull};
            return seconds_of(stretch) < kShortestTrouble && is_explained(around);
        };
        for (const auto& stretch : stretches_of(signs, kLongestLullOfFew)) {
            if (!is_edge(stretch)) {
                add(stretch, true);
            }
        }
    }

    // An incident does not interrupt it.
    void add_usual_slowness() {
        std::vector<Stretch> stretches;
        for (const auto& sign : usual_) {
            if (is_explained(sign.moment->range)) {
                continue;
            }
            if (stretches.empty() ||
                calm_seconds(stretches.back().back().moment + 1, sign.moment) > kLongestLullOfFew) {
                stretches.emplace_back();
            }
            stretches.back().push_back(sign);
        }
        std::ranges::for_each(stretches, [&](const Stretch& stretch) { add(stretch); });
    }

    static bool is_among(const std::vector<Sign>& signs, const Moment* moment) {
        return std::ranges::binary_search(signs, moment, {}, &Sign::moment);
    }

    Seconds calm_seconds(const Moment* first, const Moment* end) const {
        Seconds seconds = 0;
        for (const Moment* moment = first; moment < end; ++moment) {
            const bool is_calm = moment->latency.ops > 0 && !is_among(unusual_, moment) && !is_among(usual_, moment) &&
                                 moment->failed == 0 && moment->waits.lock_ns < kNsPerSecond;
            seconds += is_calm ? moment->range.length() : 0;
        }
        return seconds;
    }

    // What came before the range helps to tell the cause, and whether it is noise.
    void add(const Stretch& whole, bool is_never_noise = false) {
        auto verdict = leading_verdict(whole);
        if (verdict.state == rpc::kServerSlow && whole.front().moment->is_of_disk) {
            verdict.state = rpc::kDeviceSlow;
        }
        const bool lasts = is_never_noise || has_lasted(whole, verdict.state);
        if (lasts) {
            explained_.push_back({whole.front().moment->range.since, whole.back().moment->range.until});
        }
        Stretch stretch = whole;
        std::erase_if(stretch, [&](const Sign& sign) { return !sign.moment->range.overlaps(range_); });
        if (stretch.empty()) {
            return;
        }
        Episode episode{verdict, {stretch.front().moment->range.since, stretch.back().moment->range.until}};
        episode.is_usual = stretch.front().trouble.degree == Degree::usual;
        episode.has_lasted = lasts;
        const Moment* end = moments_.data() + moments_.size();
        episode.onset =
            whole.front().moment == moments_.data() ? std::nullopt : std::optional(whole.front().moment->range.since);
        episode.is_ongoing =
            stretch.back().moment + 1 == end && end[-1].range.until + kLongestLullOfFew >= range_.until;
        const bool is_of_some = std::ranges::all_of(stretch, [](const Sign& sign) { return sign.trouble.is_of_some; });
        episode.only_op = is_of_some ? stretch[stretch.size() / 2].moment->slowed_op : "";
        const bool has_failures = episode.state == rpc::kErrors || episode.state == rpc::kUnreachable;
        std::map<std::string, std::uint64_t> errors;
        for (const auto& sign : stretch) {
            const auto& waits = sign.moment->waits;
            episode.latency.add(is_of_some ? sign.latency() : sign.moment->latency);
            episode.harm += harm_of(sign);
            episode.waited_ns =
                std::max(episode.waited_ns,
                         episode.state == rpc::kLockWait
                             ? waits.lock_ns
                             : std::max({waits.reply_ns, waits.limit_ns, waits.try_later_ns, waits.restart_ns}));
            const auto failed = has_failures ? sign.moment->failed : 0;
            episode.failed += failed;
            if (const auto alike = errors[sign.moment->error] += failed; alike > errors[episode.error]) {
                episode.error = sign.moment->error;
            }
        }
        // Only what has worked again has ended, and the last step of all must be well.
        episode.has_ended = calm_seconds(stretch.back().moment + 1, end) >= kShortestTrouble &&
                            calm_seconds(end - 1, end) > 0 && episode.state != rpc::kErrors;
        episodes_.push_back(std::move(episode));
    }

    std::span<const Moment> moments_;
    TimeRange range_;
    std::vector<Sign> unusual_;
    std::vector<Sign> usual_;
    std::vector<Sign> failures_;
    std::vector<Sign> locks_;
    std::vector<TimeRange> explained_;  // By what has lasted, also before the range.
    std::vector<Episode> episodes_;
};

}  // namespace

bool is_worse(const Episode& a, const Episode& b) {
    return std::tuple(a.has_lasted, !a.is_usual, a.harm, a.range.since) >
           std::tuple(b.has_lasted, !b.is_usual, b.harm, b.range.since);
}

std::vector<Episode> diagnose(std::span<const Moment> moments, TimeRange range, Thresholds thresholds) {
    return Diagnoser(moments, range, thresholds).episodes();
}

std::string in_words(const Episode& episode, const std::string& server) {
    static const std::map<std::string_view, std::string_view> sentences{
        {rpc::kOk, "nothing is slow on the way to {}"},
        {rpc::kUncertain, "it is uncertain whether the network or the server {} is slow"},
        {rpc::kClientQueue, "the client's own queue for {} is the cause"},
        {rpc::kNetworkDelay, "the network's delay to {} is the cause"},
        {rpc::kNetworkLoss, "the network to {} loses packets"},
        {rpc::kNetworkSaturated, "the network to {} is saturated"},
        {rpc::kServerSlow, "the server {} is slow"},
        {rpc::kDeviceSlow, "the device {} is slow"},
        {rpc::kUnreachable, "the server {} is unreachable"},
        {rpc::kServerRestarting, "the server {} is recovering from a restart"},
        {rpc::kLockWait, "a file on {} is locked by another process"},
    };
    if (episode.state == rpc::kErrors) {
        return fmt::format("requests to {} fail with {}", server, error_in_words(episode.error));
    }
    static const std::map<std::string_view, std::string_view> of_disks{
        {rpc::kOk, "nothing is slow on {}"},
        {rpc::kUncertain, "it is uncertain whether the queue or the device {} is slow"},
        {rpc::kClientQueue, "this host's queue for {} is the cause"},
    };
    const std::string_view state = sentences.contains(episode.state) ? episode.state : rpc::kUncertain;
    const auto text = fmt::format(
        fmt::runtime((is_local_disk(server) && of_disks.contains(state) ? of_disks : sentences).at(state)), server);
    return episode.reason.empty() ? text : fmt::format("{} ({})", text, episode.reason);
}

}  // namespace inquest::io
