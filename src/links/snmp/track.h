#pragma once

#include <map>

#include "core/backfill.h"
#include "links/snmp/reader.h"
#include "links/snmp/refresh_interval.h"

namespace inquest {

// Turns the readings of one interface into seconds of history.
//
// Many switches refresh their counters only every few seconds, so the difference between two polls says little.
// What counts is the difference between two observed changes, which is spread evenly between them.
class CounterTrack {
public:
    CounterTrack(const SwitchConfig& device, std::string interface, double capacity_bits_per_second, Backfill& out,
                 std::int64_t now_ns);

    // Goes on from the last reading, with another poll, refresh or capacity.
    void reconfigure(const SwitchConfig& device, double capacity_bits_per_second);

    void observe(const InterfaceReading& reading);

    // A poll or two may fail, since the counters carry on. More are a gap.
    void fail(std::int64_t now_ns, const std::string& problem);

    // When a poll out of turn would narrow down the time of the next refresh.
    std::optional<std::int64_t> next_look_ns() const;

    // The time since the last change is a gap.
    void finish(std::int64_t now_ns);

private:
    struct Amounts {
        std::uint64_t bytes = 0;
        std::uint64_t packets = 0;
        std::uint64_t discards = 0;
        std::uint64_t edge_bytes = 0;
        bool has_packets = true;
    };
    using Both = std::array<Amounts, 2>;

    struct Change {
        Both amounts;
        Interval interval;
        std::int64_t since_change_ns = 0;  // 0 if it is the first change.
        std::int64_t doubt_ns = 0;         // How far either end of the interval may be off.
        bool start_is_guessed = false;
    };

    // Of one direction's octets. A switch may refresh each direction at its own pace.
    struct Motion {
        std::int64_t at_ns = 0;
        std::int64_t stood_ns = 0;  // Before that.
        std::uint64_t bytes = 0;
        std::uint64_t before_fall = 0;  // Unless it has moved since it fell.
        bool is_prompt = false;         // It has moved twice within the configured refresh.

        bool may_be_slow() const;
    };

    struct Doubted {
        InterfaceReading reading;
        std::string problem;
    };

    void accept(InterfaceReading reading);
    std::string why_incomparable(const InterfaceReading& reading) const;
    std::string doubt_of_counter(const InterfaceReading& reading, std::size_t way) const;
    bool is_too_fast(std::uint64_t bytes, std::int64_t within_ns, double bits_per_second) const;
    double top_speed(const InterfaceReading& reading) const;
    void add_advance(InterfaceReading& reading);
    bool learn_refresh(std::int64_t interval_ns, std::uint64_t bytes);
    void set_longest_refresh(std::int64_t refresh_ns);
    std::string doubt_of_narrow_counter(const InterfaceReading& reading, std::uint64_t advance, bool fell) const;
    void changed(RefreshInterval::Moment moment);
    bool reads_zero_after_fall() const;
    bool awaits_slow_refresh(std::int64_t at_ns) const;
    std::int64_t slow_counter_stood_ns() const;
    void stood_still(std::int64_t at_ns);
    void place_held(std::int64_t next_interval_ns, const Both* next);
    void place(const Change& change);
    std::uint64_t edge_bytes(const Change& change, std::uint64_t bytes) const;
    void hold_to_speed(Both& second);
    void publish();
    void leave_out(std::int64_t until_ns, const std::string& problem);
    void break_off(std::int64_t now_ns, const std::string& problem);
    void begin(const InterfaceReading& reading);

    std::int64_t jitter_ns() const { return poll_ns_ * 3 / 2; }
    std::int64_t longest_silence_ns() const;
    std::int64_t refresh_ns() const { return seen_refresh_ns_ > 0 ? seen_refresh_ns_ : longest_refresh_ns_; }

    // Counters that have not moved for this long have nothing to report of the time before.
    std::int64_t timeout_ns() const { return refresh_ns() * 4 / 3 + jitter_ns(); }

    std::string switch_name_;
    std::string interface_;
    std::string source_;
    std::int64_t poll_ns_;
    std::int64_t earlier_poll_ns_ = 0;  // The longest that has applied since the last reading.
    std::int64_t configured_refresh_ns_;
    std::int64_t longest_refresh_ns_;  // That, or a longer one that was learnt.
    double capacity_bits_per_second_;
    Backfill& out_;
    RefreshInterval refresh_;

    std::optional<InterfaceReading> last_;
    std::optional<Doubted> doubted_;  // The next reading tells whether this one was only wrong.
    std::array<Motion, 2> motions_;
    std::string problem_;
    Both unplaced_;
    std::uint64_t last_change_bytes_ = 0;
    bool missed_a_poll_ = false;
    std::int64_t began_ns_ = 0;
    std::int64_t changed_at_ns_ = 0;
    std::int64_t change_doubt_ns_ = 0;
    std::int64_t last_interval_ns_ = 0;
    std::int64_t seen_refresh_ns_ = 0;

    // A change after a quiet time waits for the next, which tells how long a refresh takes.
    std::optional<Change> held_;
    std::int64_t placed_until_ns_ = 0;
    std::map<Seconds, Both> open_;
    std::array<std::uint64_t, 2> spilt_bytes_{};
    Seconds published_until_;
};

}  // namespace inquest
