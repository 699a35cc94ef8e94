#include "base/range_set.h"

#include <bitset>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace inquest {
namespace {

RC_GTEST_PROP(RangeSet, BehavesAsASetOfBits, (const std::vector<std::tuple<bool, std::uint8_t, std::uint8_t>>& steps)) {
    RangeSet set;
    std::bitset<64> truth;
    for (const auto& [adds, since, length] : steps) {
        const TimeRange range{since % 48, since % 48 + length % 16};
        const std::bitset<64> bits(((1ULL << range.length()) - 1) << range.since);
        RC_ASSERT(set.overlaps(range) == (truth & bits).any());
        RC_ASSERT(set.contains(RangeSet(range)) == ((truth & bits) == bits));
        adds ? set.add(range) : set.remove(range);
        truth = adds ? truth | bits : truth & ~bits;
        RC_ASSERT(set.size() == static_cast<std::int64_t>(truth.count()));
        RC_ASSERT(RangeSet::decode(set.encode()) == set);
    }
}

}  // namespace
}  // namespace inquest
