#include "bpf/standby_turn.h"

#include <gtest/gtest.h>

namespace inquest {
namespace {

constexpr unsigned kAllCopies = (2U << STANDBYS) - 1;

// `running` has a bit for each copy that the kernel does not skip. The program itself has the highest.
int times_handled(standby_turn& last, __u64 event, unsigned running) {
    int times = 0;
    for (int copies_after = STANDBYS; copies_after >= 0; --copies_after) {
        times += (running >> copies_after & 1) != 0 && takes_turn(&last, event, copies_after) ? 1 : 0;
    }
    return times;
}

TEST(Standbys, HandleAnEventOnceIfAnyCopyRunsWhicheverWereSkippedBefore) {
    for (unsigned before = 0; before <= kAllCopies; ++before) {
        for (unsigned now = 1; now <= kAllCopies; ++now) {
            standby_turn last{};
            times_handled(last, 1, before);
            EXPECT_EQ(times_handled(last, 2, now), 1) << before << " then " << now;
        }
    }
}

TEST(Standbys, TellEventsOfTheSameNumberApartByTheOrderOfTheCopies) {
    for (unsigned now = 1; now <= kAllCopies; ++now) {
        standby_turn last{};
        times_handled(last, 1, kAllCopies);
        EXPECT_EQ(times_handled(last, 1, now), 1) << now;
    }
}

}  // namespace
}  // namespace inquest
