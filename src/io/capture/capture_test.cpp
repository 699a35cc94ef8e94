#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "io/capture/backing_files.h"
#include "io/capture/interned.h"

namespace inquest {
namespace {

const OwnerName kAlice{"alice", "1", "dd"};
const OwnerName kBob{"bob", "2", "dd"};
const OwnerName kLoopWorker{"root", "0", "losetup"};

Requests writes_of(const OwnerName& who, std::uint64_t ops, std::uint64_t bytes) {
    Requests requests{.counted = {.bytes = bytes, .total_ns = 1000 * ops},
                      .ops = ops,
                      .who = &who,
                      .file = "/mnt/image",
                      .operation = "write"};
    for (std::uint64_t i = 0; i < ops; ++i) {
        requests.latency.record(1000 * (1 + i % 7));
    }
    return requests;
}

std::map<std::string, std::uint64_t> bytes_after(BackingFiles& files, Requests requests, Seconds now) {
    std::vector all{std::move(requests)};
    files.hand_over(all, now);
    std::map<std::string, std::uint64_t> bytes;
    for (const auto& each : all) {
        bytes[each.who->user] += each.counted.bytes;
    }
    return bytes;
}

TEST(BackingFiles, LateWritebackGoesToWhoWroteAndNotToWhoWasPaidUpBefore) {
    using testing::ElementsAre;
    using testing::Pair;
    BackingFiles files;
    files.note_use("/mnt/image", writes_of(kAlice, 8, 8000), 100);
    EXPECT_THAT(bytes_after(files, writes_of(kLoopWorker, 2, 8000), 130), ElementsAre(Pair("alice", 8000)));
    files.note_use("/mnt/image", writes_of(kBob, 4, 4000), 131);
    EXPECT_THAT(bytes_after(files, writes_of(kLoopWorker, 4, 4000), 135), ElementsAre(Pair("bob", 4000)));
    EXPECT_THAT(bytes_after(files, writes_of(kAlice, 1, 10), 136), ElementsAre(Pair("alice", 10)));
    EXPECT_THAT(bytes_after(files, writes_of(kLoopWorker, 1, 10), 1000), ElementsAre(Pair("root", 10)));
}

RC_GTEST_PROP(BackingFiles, ChangeNoTotal,
              (std::uint16_t first, std::uint16_t second, std::uint8_t count, std::uint32_t bytes)) {
    BackingFiles files;
    files.note_use("/mnt/image", writes_of(kAlice, 1, first), 0);
    files.note_use("/mnt/image", writes_of(kBob, 1, second), 0);
    const auto whole = writes_of(kLoopWorker, count + 1, bytes);
    std::vector all{whole};
    files.hand_over(all, 0);
    Requests sum;
    for (const auto& part : all) {
        RC_ASSERT(part.latency.count() == part.ops);
        sum.latency.merge(part.latency);
        sum.counted.bytes += part.counted.bytes;
    }
    RC_ASSERT(sum.latency == whole.latency && sum.counted.bytes == bytes);
}

TEST(Interned, FreesWhatIsIdleEverywhereInAFullTableAndKeepsWhatIsUsed) {
    std::vector<__u64> keys(1024);
    for (std::size_t index = 0; index < keys.size(); ++index) {
        keys[index] = index * 0x9e3779b97f4a7c15ULL | 1;
    }
    const auto before = keys;
    Interned table(keys);
    for (int tick = 0; tick < 5; ++tick) {
        table.use(7);
        table.finish_tick();
        EXPECT_EQ(std::ranges::count(keys, 0) > 0, tick >= 3) << "a number rests before it is given out again";
    }
    EXPECT_EQ(keys[7], before[7]);
    for (auto first = keys.begin(); first != keys.end(); first += 16) {
        EXPECT_GT(std::count(first, first + 16, 0), 0);
    }
}

}  // namespace
}  // namespace inquest
