#include "links/usage/usage_hour.h"

#include <gtest/gtest.h>

#include "base/bytes.h"
#include "base/file.h"
#include "core/block.h"

namespace inquest::usage {
namespace {

Hour hour_with(std::string_view user, std::size_t slot, std::uint64_t bytes) {
    Hour hour{.start = kHour, .is_coarse = slot == 0, .stamp = 7, .capacity = 1e9};
    hour.slots.at(slot) = {{kSlot, bytes + 30, bytes, 18, 5}, kSlot, 2, 3};
    Rows rows(owners());
    const auto row = rows.add({user, "5001", "rsync", "slurm:1", "sync", "rates-eu", "", "alpha", "a:b", "yes"}, {});
    rows.values(row)[slot] = bytes;
    hour.packed_owners = compress(encode_block(rows));
    return hour;
}

TEST(UsageHour, TheFirstFormatIsRead) {
    const auto read = [](const std::string& part) {
        return read_file("tests/fixtures/usage-format-1." + part, 10'000);
    };
    const auto hour = Hour::of({.start = kHour, .parts = {read("head"), "", read("full")}}).value_or(Hour{});
    const Slot& slot = hour.slots[3];
    EXPECT_EQ(hour.capacity, 1e9);
    EXPECT_EQ(slot.balance.unexplained_bytes(), 12);
    EXPECT_EQ(slot.lost_bytes, 3);
    const auto rows = hour.owners_by({"account", "groups"});
    ASSERT_EQ(rows.size(), 1);
    EXPECT_EQ(rows.key(0, "account"), "rates-eu");
    EXPECT_EQ(rows.value(0, 3), 1000);
}

TEST(UsageHour, ItsSlotsStillHoldOnlyIfTheWholeHourIsChargedAlike) {
    EXPECT_TRUE(have_same_sums(hour_with("alice", 3, 1000), hour_with("alice", 0, 1000)));
    EXPECT_FALSE(have_same_sums(hour_with("alice", 3, 1000), hour_with("bob", 0, 1000)));
    EXPECT_FALSE(have_same_sums(hour_with("alice", 3, 1000), hour_with("alice", 0, 1010)));
}

}  // namespace
}  // namespace inquest::usage
