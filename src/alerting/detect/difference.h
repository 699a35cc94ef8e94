#pragma once

#include <optional>
#include <span>

namespace inquest {

// The t that |T| exceeds with this probability.
double student_t(double probability, double degrees_of_freedom);

constexpr std::size_t kLeastBatches = 5;

// Half the width of an interval for the difference between two sides' values of a measure. Each side gives the
// measure over consecutive batches of equal length. Long batches absorb most autocorrelation; what is left between
// neighbouring batches widens the interval. Nothing if a side has too few batches.
std::optional<double> margin_of_difference(std::span<const double> before, std::span<const double> after,
                                           double error_probability, double most_correlation = 0.9);

}  // namespace inquest
