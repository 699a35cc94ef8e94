#include <algorithm>
#include <atomic>
#include <utility>

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/log.h"
#include "core/gaps.h"
#include "daemon/frame_writer.h"

namespace inquest {
namespace {

TEST(FrameWriter, KeepsTheTotalsOfALongFailureAndMarksTheSecondsThatItMerged) {
    constexpr Seconds kSeconds = 2000;
    set_log_muted(true);
    std::atomic<bool> can_write = false;
    std::vector<Frame> written;
    {
        FrameWriter writer([&](std::vector<Frame>& frames) {
            if (!can_write) {
                throw Error("the disk is full");
            }
            std::ranges::move(std::exchange(frames, {}), std::back_inserter(written));
        });
        for (Seconds time = 0; time < kSeconds; ++time) {
            Frame frame{.start = time, .coverage = {{"test", {time, time + 1}}}};
            frame.count_loss("test", "things", 3);
            writer.add({frame});
        }
        EXPECT_THROW(writer.flush(), Error);
        can_write = true;
        writer.flush();
    }
    set_log_muted(false);

    EXPECT_LE(written.size(), 600U);
    Frame sum;
    for (const auto& frame : written) {
        sum.merge(frame);
    }
    EXPECT_EQ(sum.data.front().total(0), 3U * kSeconds);
    const auto whole_seconds =
        std::ranges::count_if(written, [](const Frame& frame) { return frame.data.front().total(0) == 3; });
    EXPECT_EQ(watched_seconds(sum.coverage, "test", {0, kSeconds}), whole_seconds);
}

}  // namespace
}  // namespace inquest
