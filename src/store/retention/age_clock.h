#pragma once

#include <vector>

#include "base/bytes.h"
#include "base/instant.h"

namespace inquest {

// Tells how old history really is, whatever the wall clock has done.
//
// It counts the time that has surely passed, from the machine's clock since boot. Time between two boots is not known,
// and does not count. Beside that it keeps the wall clock's lowest readings, since history is filed under those.
class AgeClock {
public:
    void advance(const Instant& now);

    // The wall clock read this at the present moment, or may have.
    void note_reading(Seconds wall);

    // Drops the earlier readings, on the word of someone who has checked the clock.
    void trust(Seconds wall);

    // Seconds that have surely passed since the first call of `advance`.
    Seconds elapsed() const { return elapsed_; }

    // All that was filed before this time was filed at least `age` ago.
    Seconds time_ago(Seconds age) const;

    void forget_readings_older_than(Seconds age);

    void encode(std::string& out) const;
    static AgeClock decode(ByteReader& in);

private:
    // Until `elapsed_` was `until`, the wall clock was at least `offset` ahead of it.
    struct Reading {
        Seconds offset;
        Seconds until;
    };

    Seconds elapsed_ = 0;
    std::string boot_id_;
    Seconds since_boot_ = 0;
    std::vector<Reading> readings_;  // Both members rise.
};

}  // namespace inquest
