#include "alerting/detect/difference.h"

#include <vector>

#include <gtest/gtest.h>

namespace inquest {
namespace {

TEST(StudentT, AgreesWithTheTables) {
    EXPECT_NEAR(student_t(0.05, 2), 4.303, 0.002);
    EXPECT_NEAR(student_t(0.05, 10), 2.228, 0.002);
    EXPECT_NEAR(student_t(0.01, 20), 2.845, 0.002);
    EXPECT_NEAR(student_t(0.001, 5), 6.869, 0.002);
}

TEST(MarginOfDifference, IsWiderForTheSameValuesIfTheyDrift) {
    const std::vector<double> mixed{1, 8, 2, 7, 3, 6, 4, 5};
    const std::vector<double> drifting{1, 2, 3, 4, 5, 6, 7, 8};
    // Welch: t(14) = 2.145, times the root of 6/8 + 6/8.
    EXPECT_NEAR(margin_of_difference(mixed, mixed, 0.05).value_or(0), 2.627, 0.002);
    EXPECT_GT(margin_of_difference(drifting, drifting, 0.05), 3 * 2.627);
    EXPECT_EQ(margin_of_difference(mixed, std::span(mixed).first(4), 0.05), std::nullopt);
}

}  // namespace
}  // namespace inquest
