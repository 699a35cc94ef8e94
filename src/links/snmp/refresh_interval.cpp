#include "links/snmp/refresh_interval.h"

#include <algorithm>
#include <utility>

namespace inquest {
namespace {

constexpr std::int64_t kLooksPerPoll = 5;
constexpr std::int64_t kShortestStepNs = kNsPerSecond / 10;
constexpr std::int64_t kPeriodsAveraged = 16;

std::int64_t middle_of(Interval interval) {
    return interval.since_ns + interval.length_ns() / 2;
}

}  // namespace

RefreshInterval::RefreshInterval(std::int64_t poll_ns, std::int64_t longest_refresh_ns)
    : poll_ns_(poll_ns),
      step_ns_(std::max(poll_ns / kLooksPerPoll, kShortestStepNs)),
      longest_refresh_ns_(longest_refresh_ns) {}

RefreshInterval::Moment RefreshInterval::locate(Interval between) {
    if (const auto beat = beat_ns(); last_ && beat > poll_ns_ && between.length_ns() > beat) {
        // Polls were lost for longer than a refresh takes, and the counters are those of the last one.
        last_ = {between.until_ns - beat, between.until_ns};
        last_at_ns_ += (between.until_ns - last_at_ns_) / beat * beat;
        return {last_at_ns_, std::max(last_at_ns_ - between.since_ns, between.until_ns - last_at_ns_)};
    }
    const auto before = std::exchange(last_, between);
    const auto expected_ns = last_at_ns_ + beat_ns();
    // Keeping to the beat while the polls allow it gives a steady flow a steady rate.
    last_at_ns_ = before && learn_period(*before, between) ? std::clamp(expected_ns, between.since_ns, between.until_ns)
                                                           : middle_of(between);
    return {last_at_ns_, std::max(last_at_ns_ - between.since_ns, between.until_ns - last_at_ns_)};
}

// Switches set their timers in whole seconds, so that is the best guess while the polls allow it.
std::int64_t RefreshInterval::beat_ns() const {
    const auto whole_ns = (period_ns_ + kNsPerSecond / 2) / kNsPerSecond * kNsPerSecond;
    return std::abs(whole_ns - period_ns_) <= 2 * period_doubt_ns_ ? whole_ns : period_ns_;
}

bool RefreshInterval::learn_period(Interval before, Interval now) {
    const auto period_ns = middle_of(now) - middle_of(before);
    const auto doubt_ns = (before.length_ns() + now.length_ns()) / 2;
    if (period_ns > longest_refresh_ns_ + doubt_ns) {
        return false;
    }
    const bool held = periods_ > 0 && std::abs(period_ns - period_ns_) <= doubt_ns + period_doubt_ns_;
    if (!held || doubt_ns < period_doubt_ns_) {
        periods_ = 0;
    }
    periods_ = std::min(periods_ + 1, kPeriodsAveraged);
    period_ns_ += (period_ns - period_ns_) / periods_;
    period_doubt_ns_ = doubt_ns / periods_;
    return held;
}

std::optional<std::int64_t> RefreshInterval::next_look_ns(std::int64_t polled_ns) const {
    if (!last_) {
        return std::nullopt;
    }
    const bool known = periods_ > 0;
    const auto earliest_ns = known ? last_->since_ns + period_ns_ - period_doubt_ns_ : 0;
    const auto latest_ns = last_->until_ns + (known ? period_ns_ + poll_ns_ : longest_refresh_ns_);
    // Whole steps, so that a steady refresh falls between the same two looks each time.
    const auto look_ns = polled_ns + step_ns_ * std::max<std::int64_t>(1, (earliest_ns - polled_ns) / step_ns_);
    return look_ns <= latest_ns ? std::optional(look_ns) : std::nullopt;
}

}  // namespace inquest
