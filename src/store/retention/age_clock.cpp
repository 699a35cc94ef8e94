#include "store/retention/age_clock.h"

#include <algorithm>

namespace inquest {
namespace {

// The two clocks turn to the next second at different moments.
constexpr Seconds kReadingJitter = 2;

constexpr std::size_t kMostReadings = 500;

}  // namespace

void AgeClock::advance(const Instant& now) {
    if (now.boot_id == boot_id_) {
        elapsed_ += std::max<Seconds>(now.since_boot() - since_boot_, 0);
    }
    boot_id_ = now.boot_id;
    since_boot_ = now.since_boot();
    note_reading(now.wall());
}

void AgeClock::note_reading(Seconds wall) {
    Seconds offset = wall - elapsed_;
    while (!readings_.empty() && readings_.back().offset + kReadingJitter >= offset) {
        offset = std::min(offset, readings_.back().offset);
        readings_.pop_back();
    }
    readings_.push_back({offset, elapsed_});
    if (readings_.size() > kMostReadings) {
        readings_[1].offset = readings_[0].offset;
        readings_.erase(readings_.begin());
    }
}

void AgeClock::trust(Seconds wall) {
    readings_ = {{wall - elapsed_, elapsed_}};
}

Seconds AgeClock::time_ago(Seconds age) const {
    const auto lowest = std::ranges::lower_bound(readings_, elapsed_ - age, {}, &Reading::until);
    return lowest == readings_.end() ? 0 : elapsed_ + lowest->offset - age;
}

void AgeClock::forget_readings_older_than(Seconds age) {
    std::erase_if(readings_, [&](const Reading& reading) { return reading.until < elapsed_ - age; });
}

void AgeClock::encode(std::string& out) const {
    put_number(out, elapsed_);
    put_text(out, boot_id_);
    put_number(out, since_boot_);
    put_number(out, readings_.size());
    for (const auto& reading : readings_) {
        put_number(out, reading.offset);
        put_number(out, reading.until);
    }
}

AgeClock AgeClock::decode(ByteReader& in) {
    const auto seconds = [&] { return std::clamp(static_cast<Seconds>(in.number()), INT64_MIN / 8, INT64_MAX / 8); };
    AgeClock clock;
    clock.elapsed_ = seconds();
    clock.boot_id_ = in.text();
    clock.since_boot_ = seconds();
    for (auto left = in.count(); left > 0; --left) {
        clock.readings_.push_back({seconds(), seconds()});
    }
    return clock;
}

}  // namespace inquest
