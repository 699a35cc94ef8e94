#include "links/snmp/track.h"

#include <algorithm>
#include <utility>

#include "links/model/datasets.h"

namespace inquest {
namespace {

constexpr double kNarrowRange = 0x1p32;
constexpr std::int64_t kNsPerTick = 10'000'000;
constexpr auto kWasReset = "the counters were reset";
constexpr auto kCameBack = "the counters read too low for a while";
constexpr auto kTooFast =
    "the counters rose faster than the interface can carry: if its speed is wrong, set 'capacity'";
constexpr auto kCaughtUp = "the counters stood still, and then caught up";
constexpr auto kLearning = "the switch refreshes its counters more rarely than 'refresh' says, which is being learnt";

// Counters that have not shown their refresh yet are given this many times the configured one.
constexpr std::int64_t kSlowRefreshFactor = 6;
constexpr std::int64_t kSlowestRefreshNs = 10 * kMinute * kNsPerSecond;

// An answer may be this much older than its arrival, after a retry.
constexpr std::int64_t kAnswerAgeNs = 2 * kNsPerSecond;
constexpr double kSpeedMargin = 1.25;

// A link's capacity may be a contract's, on an interface that is much faster.
constexpr double kSpeedPerCapacity = 10;
constexpr double kFastestBitsPerSecond = 1e13;

// Live counters of a link that is next to idle look cached too, and are not worth more polls.
constexpr std::uint64_t kWorthTimingBytes = 100'000;

// A shaper's bucket lets this much more than its rate through.
constexpr double kBurstShare = 0.02;

std::uint64_t advance_of(Counter before, Counter after) {
    return after.wraps ? static_cast<std::uint32_t>(after.value - before.value) : after.value - before.value;
}

// Packets and discards are too slow to go half way round between two polls, so that much is a reset.
std::optional<std::uint64_t> advance_of_sum(const std::vector<Counter>& before, const std::vector<Counter>& after) {
    if (after.empty() || before.size() != after.size()) {
        return std::nullopt;
    }
    std::uint64_t sum = 0;
    for (std::size_t part = 0; part < after.size(); ++part) {
        const auto advance = advance_of(before[part], after[part]);
        if (after[part].value < before[part].value && advance > INT32_MAX) {
            return std::nullopt;
        }
        sum += advance;
    }
    return sum;
}

// Counts that read 0 beside octets that carry on are wrong, and would come back as a leap.
void hold_through_zero(const std::vector<Counter>& before, std::vector<Counter>& after) {
    for (std::size_t part = 0; part < after.size() && before.size() == after.size(); ++part) {
        after[part].value = after[part].value == 0 ? before[part].value : after[part].value;
    }
}

// sysUpTime itself wraps after 497 days, which is no restart.
bool restarted(const InterfaceReading& before, const InterfaceReading& after) {
    if (!before.uptime_ticks || !after.uptime_ticks) {
        return false;
    }
    const auto elapsed_ns = after.at_ns - before.at_ns;
    const auto advance_ns = kNsPerTick * static_cast<std::uint32_t>(*after.uptime_ticks - *before.uptime_ticks);
    if (*after.uptime_ticks < *before.uptime_ticks) {
        return advance_ns > elapsed_ns + kMinute * kNsPerSecond;
    }
    return kNsPerTick * *after.uptime_ticks + kNsPerSecond < elapsed_ns;
}

}  // namespace

CounterTrack::CounterTrack(const SwitchConfig& device, std::string interface, double capacity_bits_per_second,
                           Backfill& out, std::int64_t now_ns)
    : switch_name_(device.name),
      interface_(std::move(interface)),
      source_(switches::source(switch_name_, interface_)),
      poll_ns_(device.poll_ns),
      configured_refresh_ns_(device.refresh_ns),
      longest_refresh_ns_(device.refresh_ns),
      capacity_bits_per_second_(capacity_bits_per_second),
      out_(out),
      refresh_(device.poll_ns, device.refresh_ns),
      problem_("polling had not yet begun"),
      published_until_(now_ns / kNsPerSecond) {}

void CounterTrack::reconfigure(const SwitchConfig& device, double capacity_bits_per_second) {
    if (device.poll_ns != poll_ns_ || device.refresh_ns != configured_refresh_ns_) {
        configured_refresh_ns_ = longest_refresh_ns_ = device.refresh_ns;
        refresh_ = RefreshInterval(device.poll_ns, device.refresh_ns);
    }
    earlier_poll_ns_ = std::max(earlier_poll_ns_, std::exchange(poll_ns_, device.poll_ns));
    capacity_bits_per_second_ = capacity_bits_per_second;
}

std::int64_t CounterTrack::longest_silence_ns() const {
    return std::max(std::max(poll_ns_, earlier_poll_ns_) * 5 / 2, 4 * kNsPerSecond);
}

void CounterTrack::observe(const InterfaceReading& reading) {
    const auto earlier = std::exchange(doubted_, std::nullopt);
    auto problem = last_ ? why_incomparable(reading) : "";
    if (earlier && !problem.empty()) {
        for (std::size_t way = 0; way < motions_.size(); ++way) {
            const auto before = last_->directions[way].bytes.value;
            motions_[way].before_fall =
                earlier->reading.directions[way].bytes.value < before ? before : motions_[way].before_fall;
        }
        break_off(earlier->reading.at_ns, earlier->problem);
        begin(earlier->reading);
        problem = why_incomparable(reading);
    }
    if (problem == kWasReset || problem == kTooFast) {
        doubted_ = {reading, problem};
        return;
    }
    if (!problem.empty()) {
        motions_[0].before_fall = motions_[1].before_fall = 0;
        break_off(reading.at_ns, problem);
    }
    earlier_poll_ns_ = 0;
    last_ ? accept(reading) : begin(reading);
}

void CounterTrack::accept(InterfaceReading reading) {
    add_advance(reading);
    const auto before_ns = std::exchange(last_, reading)->at_ns;
    missed_a_poll_ = missed_a_poll_ || reading.at_ns - before_ns > jitter_ns();
    problem_.clear();
    if (unplaced_[0].bytes + unplaced_[1].bytes == 0) {
        if (reads_zero_after_fall()) {
            leave_out(reading.at_ns - timeout_ns(), kWasReset);
        } else if (!awaits_slow_refresh(reading.at_ns)) {
            stood_still(reading.at_ns);
        }
    } else if (slow_counter_stood_ns() == 0 && awaits_slow_refresh(reading.at_ns)) {
        missed_a_poll_ = true;  // The other direction's bytes wait, as they do for a lost poll.
    } else {
        // A counter that moves at every poll is live. Any other was refreshed somewhere between two polls.
        const bool cached = before_ns - changed_at_ns_ >= poll_ns_ * 3 / 4 && before_ns != began_ns_;
        changed(cached ? refresh_.locate({before_ns, reading.at_ns}) : RefreshInterval::Moment{reading.at_ns});
        if (!cached) {
            refresh_.rest();
        }
    }
    publish();
}

std::optional<std::int64_t> CounterTrack::next_look_ns() const {
    const bool wanted = last_ && !doubted_ && problem_.empty() && last_change_bytes_ >= kWorthTimingBytes;
    return wanted ? refresh_.next_look_ns(last_->at_ns) : std::nullopt;
}

void CounterTrack::fail(std::int64_t now_ns, const std::string& problem) {
    problem_ = problem;
    if (!last_ || now_ns - last_->at_ns > longest_silence_ns()) {
        break_off(now_ns, problem);
    }
}

void CounterTrack::finish(std::int64_t now_ns) {
    break_off(now_ns + kNsPerSecond, problem_.empty() ? "polling ended before the counters were refreshed" : problem_);
}

// Empty if the reading can be compared with the last.
std::string CounterTrack::why_incomparable(const InterfaceReading& reading) const {
    if (reading.at_ns <= last_->at_ns || reading.at_ns - last_->at_ns > longest_silence_ns()) {
        return problem_.empty() ? "the poller was held up, or its clock was set" : problem_;
    }
    if (restarted(*last_, reading)) {
        return "the switch restarted";
    }
    if (reading.epoch != last_->epoch) {
        return "the interface was renumbered, or its counters were reset";
    }
    auto doubt = doubt_of_counter(reading, 0);
    return doubt.empty() ? doubt_of_counter(reading, 1) : doubt;
}

std::string CounterTrack::doubt_of_counter(const InterfaceReading& reading, std::size_t way) const {
    const auto before = last_->directions[way].bytes;
    const auto after = reading.directions[way].bytes;
    const bool fell = after.value < before.value;
    if (after.wraps != before.wraps || (fell && (!after.wraps || after.value == 0))) {
        return kWasReset;
    }
    const auto bytes = advance_of(before, after);
    if (motions_[way].before_fall > 0 && bytes > 0 &&
        (after.value >= motions_[way].before_fall || (after.wraps && before.value == 0))) {
        return kCameBack;
    }
    if (auto doubt = after.wraps ? doubt_of_narrow_counter(reading, bytes, fell) : ""; !doubt.empty()) {
        return doubt;
    }
    // The very first reading may have been a wrong 0.
    const bool from_zero = before.value == 0 && capacity_bits_per_second_ > 0;
    const auto within_ns = reading.at_ns - motions_[way].at_ns + refresh_ns();
    return is_too_fast(bytes, within_ns, from_zero ? capacity_bits_per_second_ : top_speed(reading)) ? kTooFast : "";
}

bool CounterTrack::is_too_fast(std::uint64_t bytes, std::int64_t within_ns, double bits_per_second) const {
    const auto seconds = static_cast<double>(within_ns + std::max(jitter_ns(), kAnswerAgeNs)) / kNsPerSecond;
    return static_cast<double>(bytes) > bits_per_second / 8 * seconds * kSpeedMargin;
}

// Tunnels state a nominal speed, and ifSpeed ends at 32 bits.
double CounterTrack::top_speed(const InterfaceReading& reading) const {
    const auto stated = static_cast<double>(reading.bits_per_second == UINT32_MAX ? 0 : reading.bits_per_second);
    if (stated > 0 && stated >= capacity_bits_per_second_) {
        return stated;
    }
    return capacity_bits_per_second_ > 0 ? capacity_bits_per_second_ * kSpeedPerCapacity : kFastestBitsPerSecond;
}

void CounterTrack::add_advance(InterfaceReading& reading) {
    for (std::size_t way = 0; way < unplaced_.size(); ++way) {
        const auto& before = last_->directions[way];
        auto& after = reading.directions[way];
        const auto bytes = advance_of(before.bytes, after.bytes);
        if (bytes > 0) {
            auto& motion = motions_[way];
            // The first reading may itself have been a refresh old.
            const auto stood_ns = reading.at_ns - motion.at_ns + (motion.bytes == 0 ? configured_refresh_ns_ : 0);
            const bool is_prompt = motion.bytes > 0 && stood_ns <= configured_refresh_ns_ + jitter_ns();
            motion = {reading.at_ns, stood_ns, bytes, 0, motion.is_prompt || is_prompt};
        }
        hold_through_zero(before.packets, after.packets);
        hold_through_zero(before.discards, after.discards);
        const auto packets = advance_of_sum(before.packets, after.packets);
        unplaced_[way].bytes += bytes;
        unplaced_[way].packets += packets.value_or(0);
        unplaced_[way].has_packets = unplaced_[way].has_packets && packets;
        unplaced_[way].discards += advance_of_sum(before.discards, after.discards).value_or(0);
    }
}

std::string CounterTrack::doubt_of_narrow_counter(const InterfaceReading& reading, std::uint64_t advance,
                                                  bool fell) const {
    const double speed = capacity_bits_per_second_ > 0 ? capacity_bits_per_second_ : reading.bits_per_second;
    const auto most_bytes_in = [&](std::int64_t ns) { return speed / 8 * ns / kNsPerSecond; };
    // A quiet link looks like a slow refresh, so the refresh counts only when the counter leaps.
    const auto busy_refresh_ns = advance > kNarrowRange / 4 ? seen_refresh_ns_ : 0;
    if (most_bytes_in(std::max(reading.at_ns - last_->at_ns, busy_refresh_ns)) >= kNarrowRange) {
        return "at this speed a 32-bit counter can wrap unseen between two polls or refreshes";
    }
    const auto stood_ns = std::min(reading.at_ns - changed_at_ns_, timeout_ns());
    const double plausible = speed > 0 ? most_bytes_in(stood_ns + jitter_ns()) : kNarrowRange / 2;
    return fell && advance > std::max(plausible, 2.0 * last_change_bytes_) ? kWasReset : "";
}

void CounterTrack::changed(RefreshInterval::Moment moment) {
    const auto at_ns = moment.at_ns;
    Change change{.amounts = std::exchange(unplaced_, {}),
                  .since_change_ns = changed_at_ns_ == 0 ? 0 : at_ns - changed_at_ns_,
                  .doubt_ns = std::max(moment.doubt_ns, std::exchange(change_doubt_ns_, moment.doubt_ns))};
    const auto interval_ns = change.since_change_ns;
    const auto bytes = std::max(change.amounts[0].bytes, change.amounts[1].bytes);
    const bool is_known = learn_refresh(interval_ns, bytes);
    if (!is_known) {
        held_.reset();
        leave_out(at_ns, kLearning);
    } else if (interval_ns > longest_refresh_ns_ + jitter_ns()) {
        // No slow refresh followed the last change, so that was a burst.
        missed_a_poll_ ? place_held(refresh_ns(), nullptr) : stood_still(at_ns - poll_ns_);
    }
    place_held(interval_ns, &change.amounts);
    change.interval = {placed_until_ns_, at_ns};

    const auto is_like = [&](std::int64_t other_ns) { return std::abs(interval_ns - other_ns) <= jitter_ns(); };
    const bool regular = interval_ns > 0 && interval_ns <= longest_refresh_ns_ + jitter_ns() &&
                         (is_like(last_interval_ns_) || is_like(seen_refresh_ns_));
    if (regular && !missed_a_poll_) {
        seen_refresh_ns_ = is_like(last_interval_ns_) ? std::max(interval_ns, last_interval_ns_) : seen_refresh_ns_;
        seen_refresh_ns_ = std::max(seen_refresh_ns_, interval_ns);
    }
    // One direction may have leapt between two changes of the other.
    const bool leapt = interval_ns > 0 && slow_counter_stood_ns() > interval_ns + jitter_ns();
    change.since_change_ns = leapt ? slow_counter_stood_ns() : interval_ns;
    if (is_known && !leapt && (regular || (missed_a_poll_ && interval_ns > 0))) {
        place(change);
    } else if (is_known) {
        held_ = change;
    }
    last_change_bytes_ = bytes;
    last_interval_ns_ = interval_ns;
    changed_at_ns_ = at_ns;
    missed_a_poll_ = false;
}

// Returns whether it is known when the bytes of this change moved. Two busy changes far apart may be a slow refresh or
// two bursts, and only a third tells.
bool CounterTrack::learn_refresh(std::int64_t interval_ns, std::uint64_t bytes) {
    const bool is_prompt =
        std::ranges::any_of(motions_, &Motion::is_prompt) && std::ranges::none_of(motions_, &Motion::may_be_slow);
    if (is_prompt) {
        set_longest_refresh(configured_refresh_ns_);
    }
    if (is_prompt || interval_ns <= longest_refresh_ns_ + jitter_ns() ||
        interval_ns > kSlowestRefreshNs + jitter_ns()) {
        return true;
    }
    const bool was_learnt = longest_refresh_ns_ > configured_refresh_ns_;
    const bool repeats = std::abs(interval_ns - last_interval_ns_) <= std::max(jitter_ns(), interval_ns / 10);
    if (repeats) {
        set_longest_refresh(std::max(interval_ns, last_interval_ns_));
    }
    const bool is_busy = std::min(bytes, last_change_bytes_) >= kWorthTimingBytes;
    return !is_busy || (repeats ? placed_until_ns_ <= changed_at_ns_ : was_learnt);
}

void CounterTrack::set_longest_refresh(std::int64_t refresh_ns) {
    if (std::exchange(longest_refresh_ns_, refresh_ns) != refresh_ns) {
        refresh_ = RefreshInterval(poll_ns_, refresh_ns);
        seen_refresh_ns_ = 0;
    }
}

// Whether the link is idle or the counters are wrong shows only when they move. After some minutes, it is idle.
bool CounterTrack::reads_zero_after_fall() const {
    const auto is_zero = [&](std::size_t way) {
        return motions_[way].before_fall > 0 && last_->directions[way].bytes.value == 0;
    };
    return (is_zero(0) || is_zero(1)) && changed_at_ns_ == 0 && last_->at_ns - began_ns_ < kSlowestRefreshNs;
}

bool CounterTrack::Motion::may_be_slow() const {
    return !is_prompt && bytes >= kWorthTimingBytes;
}

bool CounterTrack::awaits_slow_refresh(std::int64_t at_ns) const {
    const auto patience_ns = longest_refresh_ns_ > configured_refresh_ns_ ? longest_refresh_ns_ * 4 / 3
                                                                          : kSlowRefreshFactor * configured_refresh_ns_;
    return std::ranges::any_of(motions_, [&](const Motion& motion) {
        return motion.may_be_slow() && at_ns - motion.at_ns < patience_ns + 2 * jitter_ns();
    });
}

// 0 unless a counter that may be slow moved at the last reading.
std::int64_t CounterTrack::slow_counter_stood_ns() const {
    std::int64_t stood_ns = 0;
    for (const auto& motion : motions_) {
        if (motion.may_be_slow() && motion.at_ns == last_->at_ns) {
            stood_ns = std::max(stood_ns, motion.stood_ns);
        }
    }
    return stood_ns;
}

void CounterTrack::stood_still(std::int64_t at_ns) {
    if (const auto quiet_until_ns = at_ns - timeout_ns(); quiet_until_ns > changed_at_ns_) {
        place_held(refresh_ns(), nullptr);
        placed_until_ns_ = std::max(placed_until_ns_, quiet_until_ns);
        missed_a_poll_ = false;
    }
}

void CounterTrack::place_held(std::int64_t next_interval_ns, const Both* next) {
    if (!held_) {
        return;
    }
    auto change = *std::exchange(held_, std::nullopt);
    if (change.since_change_ns == 0 || change.since_change_ns > next_interval_ns + jitter_ns()) {
        // Traffic that began within the last refresh most likely ran at the rate that it went on with.
        const auto total = [](const Both& both) { return static_cast<double>(both[0].bytes + both[1].bytes); };
        const double part = next == nullptr ? 1 : std::min(1.0, total(change.amounts) / total(*next));
        const auto since_ns = change.interval.until_ns - static_cast<std::int64_t>(next_interval_ns * part) - 1;
        // The first reading may itself be a refresh old. What falls before it is left out.
        const bool may_reach_back = next != nullptr && change.interval.since_ns == began_ns_;
        change.interval.since_ns = may_reach_back ? since_ns : std::max(since_ns, change.interval.since_ns);
        change.start_is_guessed = true;
    }
    place(change);
}

void CounterTrack::place(const Change& change) {
    const auto& interval = change.interval;
    const auto bytes = std::max(change.amounts[0].bytes, change.amounts[1].bytes);
    const auto within_ns = interval.length_ns() + 2 * change.doubt_ns;
    const double capacity = capacity_bits_per_second_;
    const bool caught_up = change.start_is_guessed && capacity > 0 && is_too_fast(bytes, within_ns, capacity) &&
                           !is_too_fast(bytes, change.since_change_ns, capacity);
    if (caught_up || is_too_fast(bytes, within_ns, top_speed(*last_))) {
        leave_out(interval.until_ns, caught_up ? kCaughtUp : kTooFast);
        return;
    }
    const auto seconds = interval.seconds();
    for (Seconds second = std::max(seconds.since, published_until_); second < seconds.until; ++second) {
        for (std::size_t way = 0; way < change.amounts.size(); ++way) {
            const auto& all = change.amounts[way];
            auto& part = open_[second][way];
            part.bytes += interval.share(all.bytes, {second, second + 1});
            part.packets += interval.share(all.packets, {second, second + 1});
            part.discards += interval.share(all.discards, {second, second + 1});
            part.edge_bytes = std::max(part.edge_bytes, edge_bytes(change, all.bytes));
            part.has_packets = part.has_packets && all.has_packets;
        }
    }
    placed_until_ns_ = interval.until_ns;
}

// The bytes of one change need not have come evenly, but the fuller the link, the less room they had not to.
std::uint64_t CounterTrack::edge_bytes(const Change& change, std::uint64_t bytes) const {
    const auto length_ns = static_cast<double>(std::max<std::int64_t>(1, change.interval.length_ns()));
    const auto doubt_ns = static_cast<double>(change.doubt_ns);
    const auto amount = static_cast<double>(bytes);
    const double on_any_link = amount * (0.5 + std::min(0.5, doubt_ns / length_ns));
    const double most_per_ns = capacity_bits_per_second_ / 8 * (1 + kBurstShare) / kNsPerSecond;
    if (change.start_is_guessed || amount >= most_per_ns * (length_ns + 2 * doubt_ns)) {
        return static_cast<std::uint64_t>(on_any_link);
    }
    // At worst the link ran at its capacity from one end of the change, which was itself timed wrongly.
    const double spare = std::max(0.0, most_per_ns * length_ns - amount);
    return static_cast<std::uint64_t>(std::min(on_any_link, spare + most_per_ns * doubt_ns));
}

// A refresh that was timed wrongly crowds its bytes into too short a time. The next seconds take what cannot fit.
void CounterTrack::hold_to_speed(Both& second) {
    const auto most = static_cast<std::uint64_t>(top_speed(*last_) / 8 * kSpeedMargin);
    for (std::size_t way = 0; way < second.size(); ++way) {
        const auto bytes = second[way].bytes + spilt_bytes_[way];
        second[way].bytes = std::min(bytes, most);
        spilt_bytes_[way] = bytes - second[way].bytes;
        second[way].edge_bytes += spilt_bytes_[way];
    }
}

void CounterTrack::publish() {
    const TimeRange whole{published_until_, placed_until_ns_ / kNsPerSecond};
    if (whole.length() <= 0) {
        return;
    }
    out_.add([&](Tick& tick) {
        for (Seconds second = whole.since; second < whole.until; ++second) {
            auto& rows = tick.frame_at(second).rows(switches::dataset());
            auto both = open_[second];
            open_.erase(second);
            hold_to_speed(both);
            for (const auto& [direction, part] : {std::pair(switches::kIn, both[0]), {switches::kOut, both[1]}}) {
                rows.add({switch_name_, interface_, direction},
                         {part.bytes, part.has_packets ? part.packets : 0, part.has_packets ? 0 : part.bytes,
                          part.discards, 1, part.edge_bytes, last_->bits_per_second, last_->if_index, part.bytes});
            }
        }
    });
    out_.cover(source_, whole);
    published_until_ = whole.until;
}

// What is not placed yet becomes a gap, and counting goes on.
void CounterTrack::leave_out(std::int64_t until_ns, const std::string& problem) {
    publish();
    open_.clear();
    spilt_bytes_ = {};
    const Seconds until = (until_ns + kNsPerSecond - 1) / kNsPerSecond;
    out_.cover(source_, {published_until_, until}, problem);
    published_until_ = std::max(published_until_, until);
    placed_until_ns_ = std::max(placed_until_ns_, until_ns);
}

void CounterTrack::break_off(std::int64_t now_ns, const std::string& problem) {
    if (last_) {
        place_held(refresh_ns(), nullptr);
        publish();
    }
    last_.reset();
    doubted_.reset();
    problem_ = problem;
    out_.cover(source_, {published_until_, now_ns / kNsPerSecond}, problem_);
    published_until_ = std::max(published_until_, now_ns / kNsPerSecond);
}

void CounterTrack::begin(const InterfaceReading& reading) {
    break_off(reading.at_ns + kNsPerSecond - 1, problem_);
    last_ = reading;
    problem_.clear();
    unplaced_ = {};
    open_.clear();
    spilt_bytes_ = {};
    missed_a_poll_ = false;
    began_ns_ = placed_until_ns_ = reading.at_ns;
    for (auto& motion : motions_) {
        motion = {.at_ns = reading.at_ns, .before_fall = motion.before_fall, .is_prompt = motion.is_prompt};
    }
    changed_at_ns_ = change_doubt_ns_ = last_interval_ns_ = 0;
    refresh_.rest();
}

}  // namespace inquest
