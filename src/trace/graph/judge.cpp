#include "trace/graph/judge.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace inquest::trace {
namespace {

// Two calls are alike when one took no more than this many times as long as the other.
constexpr std::uint64_t kAlikeFactor = 3;
constexpr std::uint64_t kCallsToLearn = 30;
constexpr std::uint64_t kCallsToLearnRoughly = 5;
constexpr std::uint64_t kEarlyCalls = 100;
constexpr std::size_t kMostShapes = 16;
constexpr std::size_t kMostAllowed = 200;

// A healthy disk or network answers within this, so a shorter delay needs less evidence to become usual.
constexpr std::uint64_t kDeviceNs = 10'000'000;
constexpr std::uint64_t kShortDelaysToLearn = 8;
constexpr std::uint64_t kLongDelaysToLearn = 100;
constexpr std::uint64_t kGrossNs = 50'000'000;

// A loop over thousands of tiny calls takes milliseconds only because each of them is probed.
constexpr std::uint64_t kProbeNs = 2'000;

constexpr std::uint64_t kHoldNs = 500'000'000;
constexpr std::uint64_t kStallMemoryNs = 30'000'000'000;
constexpr std::size_t kStallSamples = 3;
constexpr std::size_t kMostStalls = 32;

}  // namespace

Judge::Profile& Judge::profile_of(FunctionId function) {
    if (function >= profiles_.size()) {
        profiles_.resize(function + 1);
    }
    return profiles_[function];
}

void Judge::fix_usual(FunctionId function, const Latencies& usual) {
    if (usual.count() >= kCallsToLearnRoughly) {
        profile_of(function) = {.usual = usual, .flagged = {}, .shapes = {}, .fixed = true};
    }
}

bool Judge::is_rare(const Profile& profile, std::uint64_t latency_ns) {
    const auto known = profile.usual.count();
    if (known < kCallsToLearn) {
        return known >= kCallsToLearnRoughly && latency_ns >= kGrossNs &&
               profile.usual.count_from(latency_ns / 10) == 0;
    }
    const auto alike = profile.usual.count_from(latency_ns / kAlikeFactor);
    if (profile.fixed) {
        return alike * 4 < known;
    }
    if (alike >= 3 && alike * 50 >= known) {
        return false;
    }
    // Flagged calls count only in numbers: a fault that lasts for a while must not teach us that it is usual.
    const auto all_alike = alike + profile.flagged.count_from(latency_ns / kAlikeFactor);
    const auto all = known + profile.flagged.count();
    if (latency_ns < kDeviceNs) {
        return all_alike < kShortDelaysToLearn || all_alike * 100 < all;
    }
    return all_alike < kLongDelaysToLearn || all_alike * 10 < all;
}

// A cache miss calls other functions than a hit, and is slow each time. A delay is a slow call of a fast shape.
bool Judge::is_usual_for_its_shape(const Profile& profile, const Call& call) {
    const auto shape = std::ranges::find(profile.shapes, call.shape, &Shape::id);
    return shape != profile.shapes.end() && shape->slow_calls >= 3 && shape->slow_calls * 2 >= shape->calls &&
           call.latency_ns <= kAlikeFactor * (shape->slow_ns / shape->slow_calls) &&
           (shape->seen_early || call.latency_ns < kDeviceNs);
}

// A function that is always slow excuses nobody: for its caller, reaching it may be the rare thing.
bool Judge::is_a_slow_way(const Profile& profile, const Call& call) {
    return is_usual_for_its_shape(profile, call) &&
           std::ranges::any_of(profile.shapes, [](const Shape& shape) { return shape.slow_calls * 2 < shape.calls; });
}

void Judge::learn_shape(Profile& profile, const Call& call, std::uint64_t calls) const {
    Shape* shape = profile.shapes.data();
    const Shape* const end = shape + profile.shapes.size();
    while (shape != end && shape->id != call.shape) {
        ++shape;
    }
    if (shape == end) {
        if (profile.shapes.size() == kMostShapes) {
            return;
        }
        shape =
            &profile.shapes.emplace_back(Shape{.id = call.shape, .seen_early = profile.usual.count() < kEarlyCalls});
    }
    // An outlier must not raise the mean that its like would then be measured against.
    if (shape->slow_calls >= 3 && call.latency_ns > kAlikeFactor * (shape->slow_ns / shape->slow_calls)) {
        return;
    }
    shape->calls += calls;
    if (call.latency_ns >= shortest_ns_) {
        ++shape->slow_calls;
        shape->slow_ns += call.latency_ns;
    }
}

Judge::Verdict Judge::verdict_on(const Profile& profile, const Call& call) const {
    const auto probes_ns = call.latency_ns < kDeviceNs ? call.calls_inside * kProbeNs : 0;
    if (call.latency_ns < shortest_ns_ + probes_ns) {
        return Verdict::ordinary;
    }
    if (call.excused) {
        return Verdict::slow_mode;
    }
    if (is_usual_for_its_shape(profile, call)) {
        return is_a_slow_way(profile, call) ? Verdict::slow_mode : Verdict::ordinary;
    }
    if (is_rare(profile, call.latency_ns)) {
        return Verdict::stands_out;
    }
    const bool was_reported = profile.flagged.count_from(call.latency_ns / kAlikeFactor) >= kShortDelaysToLearn;
    return was_reported ? Verdict::slow_mode : Verdict::ordinary;
}

Judge::Verdict Judge::weigh(const Call& call) {
    Profile& profile = profile_of(call.function);
    const Verdict verdict = verdict_on(profile, call);
    if (profile.fixed) {
        profile.seen.add(call.latency_ns);
    } else {
        learn_shape(profile, call);
        (verdict == Verdict::stands_out ? profile.flagged : profile.usual).add(call.latency_ns);
    }
    return verdict;
}

void Judge::learn_quick(FunctionId function, std::uint64_t shape, std::size_t bucket, std::uint64_t calls) {
    Profile& profile = profile_of(function);
    if (!profile.fixed) {
        learn_shape(profile, {.function = function, .shape = shape}, calls);
    }
    (profile.fixed ? profile.seen : profile.usual).add_to_bucket(bucket, calls);
}

// An interrupt, or a hypervisor that takes the CPU away, stretches whichever function happens to run.
void Judge::note_stall(const Anomaly& suspect) {
    std::erase_if(stalls_, [&](const Stall& stall) {
        return stall.time_ns + kStallMemoryNs < suspect.start_ns ||
               (stall.function == suspect.function && stall.duration_ns <= suspect.ran_ns);
    });
    if (std::ranges::find(stalls_, suspect.function, &Stall::function) == stalls_.end()) {
        stalls_.push_back({suspect.function, suspect.ran_ns, suspect.start_ns});
        std::ranges::sort(stalls_, std::greater{}, &Stall::duration_ns);
        stalls_.resize(std::min(stalls_.size(), kMostStalls));
    }
}

std::uint64_t Judge::stall_level_ns(std::uint64_t time_ns) const {
    std::size_t sources = 0;
    for (const Stall& stall : stalls_) {
        if (stall.time_ns + kStallMemoryNs >= time_ns && ++sources == kStallSamples) {
            return stall.duration_ns;
        }
    }
    return 0;
}

void Judge::hold(const Call& call, std::vector<Call> inner, Anomaly suspect) {
    if (!suspect.waited()) {
        note_stall(suspect);
    }
    held_.push_back({call, std::move(inner), std::move(suspect)});
}

// Slow calls that the baseline had too are allowed, until there are far more of them. Then they all count.
void Judge::confirm(Suspect& suspect, std::vector<Anomaly>& confirmed) {
    Profile& profile = profiles_[suspect.call.function];
    const auto least_ns = suspect.call.latency_ns / kAlikeFactor;
    const auto known = profile.usual.count();
    const auto alike = profile.usual.count_from(least_ns);
    if (!profile.fixed || alike < 2 || alike * 1000 < known) {
        confirmed.push_back(std::move(suspect.anomaly));
        return;
    }
    const double longer = std::max(1.0, static_cast<double>(profile.seen.count()) / static_cast<double>(known));
    if (static_cast<double>(profile.seen.count_from(least_ns)) > kAlikeFactor * static_cast<double>(alike) * longer) {
        std::ranges::move(std::exchange(profile.allowed, {}), std::back_inserter(confirmed));
        confirmed.push_back(std::move(suspect.anomaly));
    } else if (profile.allowed.size() < kMostAllowed) {
        profile.allowed.push_back(std::move(suspect.anomaly));
    }
}

std::vector<Anomaly> Judge::confirmed_by(std::uint64_t now_ns) {
    std::vector<Anomaly> confirmed;
    const auto excuses = [&](const Call& callee) { return is_a_slow_way(profiles_[callee.function], callee); };
    for (; !held_.empty(); held_.pop_front()) {
        const auto& [call, inner, anomaly] = held_.front();
        if (anomaly.start_ns + anomaly.duration_ns + kHoldNs > now_ns) {
            break;
        }
        if (call.latency_ns < kAlikeFactor * stall_level_ns(anomaly.start_ns)) {
            ++machine_stalls_;
        } else if (!is_usual_for_its_shape(profiles_[call.function], call) && std::ranges::none_of(inner, excuses)) {
            confirm(held_.front(), confirmed);
        }
    }
    return confirmed;
}

const Latencies& Judge::usual(FunctionId function) const {
    static const Latencies unknown;
    return function < profiles_.size() ? profiles_[function].usual : unknown;
}

std::uint64_t Judge::usual_ns(FunctionId function) const {
    const Latencies& history = usual(function);
    return history.count() >= kCallsToLearnRoughly ? history.quantile_ns(0.5) : 0;
}

}  // namespace inquest::trace
