#include "alerting/detect/difference.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace inquest {
namespace {

// With t = sqrt(n) tan(a), the density of a is proportional to cos(a)^(n-1), which Simpson's rule integrates well.
double t_tail(double angle, double degrees_of_freedom) {
    constexpr int kSteps = 200;
    const double step = (std::numbers::pi / 2 - angle) / kSteps;
    double sum = 0;
    for (int i = 0; i <= kSteps; ++i) {
        const double weight = i == 0 || i == kSteps ? 1 : 2 + 2 * (i % 2);
        sum += weight * std::pow(std::max(0.0, std::cos(angle + i * step)), degrees_of_freedom - 1);
    }
    return sum * step / 3;
}

struct Scatter {
    double count;
    double variance = 0;
    double correlation = 0;  // Between neighbours.
};

Scatter scatter_of(std::span<const double> batches) {
    Scatter scatter{static_cast<double>(batches.size())};
    const double mean = std::accumulate(batches.begin(), batches.end(), 0.0) / scatter.count;
    double squares = 0;
    double products = 0;
    for (std::size_t i = 0; i < batches.size(); ++i) {
        squares += (batches[i] - mean) * (batches[i] - mean);
        products += i == 0 ? 0 : (batches[i] - mean) * (batches[i - 1] - mean);
    }
    scatter.variance = squares / (scatter.count - 1);
    // A short series understates its correlation by about (1 + 3r) / n.
    const double seen = squares > 0 ? products / squares : 0;
    scatter.correlation = seen + (1 + 3 * seen) / scatter.count;
    return scatter;
}

}  // namespace

double student_t(double probability, double degrees_of_freedom) {
    const double wanted = probability * t_tail(0, degrees_of_freedom);
    double low = 0;
    double high = std::numbers::pi / 2;
    for (int i = 0; i < 24; ++i) {
        const double middle = (low + high) / 2;
        (t_tail(middle, degrees_of_freedom) > wanted ? low : high) = middle;
    }
    return std::sqrt(degrees_of_freedom) * std::tan(high);
}

std::optional<double> margin_of_difference(std::span<const double> before, std::span<const double> after,
                                           double error_probability, double most_correlation) {
    if (before.size() < kLeastBatches || after.size() < kLeastBatches) {
        return std::nullopt;
    }
    const auto a = scatter_of(before);
    const auto b = scatter_of(after);
    const double share_a = a.variance / a.count;
    const double share_b = b.variance / b.count;
    if (share_a + share_b == 0) {
        return 0;
    }
    const double correlation =
        std::clamp((share_a * a.correlation + share_b * b.correlation) / (share_a + share_b), 0.0, most_correlation);
    const double welch =
        std::pow(share_a + share_b, 2) / (share_a * share_a / (a.count - 1) + share_b * share_b / (b.count - 1));
    const double freedom = std::max(2.0, welch * (1 - correlation * correlation) / (1 + correlation * correlation));
    return student_t(error_probability, freedom) *
           std::sqrt((share_a + share_b) * (1 + correlation) / (1 - correlation));
}

}  // namespace inquest
