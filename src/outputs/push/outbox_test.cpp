#include "outputs/push/outbox.h"

#include <filesystem>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "model/health_data.h"
#include "model/memory_history.h"

namespace inquest {
namespace {

constexpr Seconds kNine = 1'798'189'200;

// An agent that can crash, and a hub that insists on one content for each number.
class Journey {
public:
    Journey() {
        folder_ = (std::filesystem::exists("/dev/shm") ? "/dev/shm/" : testing::TempDir()) + "inquest-outbox-XXXXXX";
        store_ = SqliteStore::open_for_writing(::mkdtemp(folder_.data()), {});
        restart();
    }
    ~Journey() { std::filesystem::remove_all(folder_); }

    void restart(const std::string& host = "ny-1") { outbox_.emplace(*store_, host); }

    void count(Seconds at, std::uint64_t amount) {
        Frame frame{.start = at};
        frame.count_loss("test", "things", amount);
        store_->add("ny-1", {&frame, 1});
        counted += amount;
    }

    // Returns the frames that reached the hub.
    std::vector<NumberedFrame> send(Seconds resolution, std::optional<Seconds> open_at, bool receipt_arrives = true) {
        const auto parcel = outbox_->next(resolution, open_at);
        for (const auto& [number, frame] : parcel.frames) {
            const auto content = std::tuple(frame.start, frame.span, frame.find(losses::dataset())->total(0));
            consistent = consistent && seen_.try_emplace(number, content).first->second == content;
        }
        hub_.append(parcel.origin, parcel.frames);
        if (receipt_arrives) {
            outbox_->delivered();
        }
        return parcel.frames;
    }

    std::uint64_t at_hub() const {
        return hub_.scan({.dataset = &losses::dataset(), .range = {kNine - kDay, kNine + kDay}}).rows().total(0);
    }

    std::uint64_t counted = 0;
    bool consistent = true;

private:
    std::string folder_;
    std::unique_ptr<SqliteStore> store_;
    std::optional<Outbox> outbox_;
    MemoryHistory hub_;
    std::map<std::uint64_t, std::tuple<Seconds, Seconds, std::uint64_t>> seen_;
};

RC_GTEST_PROP(Outbox, DeliversEachCountOnceThroughLostReceiptsCrashesAndNewSettings, ()) {
    Journey journey;
    Seconds now = kNine;
    Seconds resolution = *rc::gen::element<Seconds>(1, 10, 60);
    for (const int step : *rc::gen::container<std::vector<int>>(rc::gen::resize(100, rc::gen::inRange(0, 12)))) {
        if (step < 5) {
            journey.count(now - (step == 0 ? 25 : 0), 1 + journey.counted % 7);
            now += step * step;
        } else if (step < 9) {
            journey.send(resolution, now, step < 7);
        } else if (step == 9) {
            resolution = *rc::gen::element<Seconds>(1, 10, 60);
        } else {
            journey.restart(step == 10 ? "ny-1" : "renamed");
        }
    }
    while (!journey.send(resolution, std::nullopt).empty()) {
    }
    RC_ASSERT(journey.at_hub() == journey.counted);
    RC_ASSERT(journey.consistent);
}

TEST(Outbox, SendsOneFrameForEachWindowOnceItHasEnded) {
    Journey journey;
    for (Seconds second = 0; second < 25; ++second) {
        journey.count(kNine + second, 1);
    }
    const auto frames = journey.send(10, kNine + 25);
    ASSERT_EQ(frames.size(), 2U);
    EXPECT_EQ(frames[1].frame.start, kNine + 10);
    EXPECT_EQ(frames[1].frame.span, 10);
    EXPECT_EQ(journey.at_hub(), 20U);
    EXPECT_TRUE(journey.send(10, kNine + 29).empty());
    EXPECT_EQ(journey.send(10, kNine + 30).size(), 1U);
}

TEST(Outbox, IsNotHeldUpByAFrameFromBeforeTheClockWasSetBack) {
    Journey journey;
    journey.count(kNine + kHour, 1);
    journey.count(kNine, 1);
    journey.send(10, kNine + 10);
    EXPECT_EQ(journey.at_hub(), 2U);
}

TEST(Outbox, TakesOnACoarserResolutionAsSoonAsNothingIsInDoubt) {
    Journey journey;
    journey.count(kNine, 1);
    journey.send(1, kNine + 1);
    journey.send(10, kNine + 1);
    journey.count(kNine + 1, 1);
    EXPECT_EQ(journey.send(10, kNine + 10).at(0).frame.span, 10);
}

}  // namespace
}  // namespace inquest
