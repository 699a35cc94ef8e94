#include "base/parallel.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace inquest {
namespace {

TEST(Parallel, DoesEachPieceOfWorkOnce) {
    for (const std::size_t count : {0, 1, 2, 1000}) {
        std::vector<int> calls(count);
        for_each_in_parallel(count, [&](std::size_t index) { ++calls[index]; });
        EXPECT_EQ(calls, std::vector<int>(count, 1));
    }
}

TEST(Parallel, ThrowsWhatAnyPieceThrew) {
    const auto fail_at_one = [](std::size_t index) {
        if (index == 1) {
            throw Error("no");
        }
    };
    EXPECT_THROW(for_each_in_parallel(100, fail_at_one), Error);
}

}  // namespace
}  // namespace inquest
