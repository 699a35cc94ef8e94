#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "module/top_k.h"

namespace inquest {
namespace {

RC_GTEST_PROP(TopK, StayBoundedNeverFallAndLoseNothing,
              (const std::vector<std::vector<std::pair<std::uint8_t, std::uint32_t>>>& rounds)) {
    TopK top(3);
    TopK::Counters before;
    for (const auto& round : rounds) {
        std::uint64_t added = 0;
        for (const auto& [name, amount] : round) {
            top.add(std::to_string(name % 16), amount, std::vector<std::uint64_t>{amount});
            added += amount;
        }
        const auto after = top.settle();
        RC_ASSERT(after.size() <= 4U);
        std::uint64_t risen = 0;
        for (const auto& [name, values] : after) {
            const auto earlier = before.contains(name) ? before[name][0] : 0;
            RC_ASSERT(values[0] >= earlier);
            risen += values[0] - earlier;
        }
        RC_ASSERT(risen == added);
        before = after;
    }
}

TEST(TopK, AHeavyLatecomerTakesTheLightestPlaceWithAllItsBytes) {
    TopK top(2);
    const auto add = [&](std::string_view name, std::uint64_t amount) { top.add(name, amount, {&amount, 1}); };
    add("alice", 100);
    add("bob", 10);
    top.settle();
    add("carol", 12);
    add("mallory", 5000);

    EXPECT_EQ(top.settle(), (TopK::Counters{{"(other)", {12}}, {"alice", {100}}, {"mallory", {5000}}}));
}

}  // namespace
}  // namespace inquest
