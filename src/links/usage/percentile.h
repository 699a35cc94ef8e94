#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

namespace inquest::usage {

// The 95th percentile as carriers bill it: the highest sample that is left when the top twentieth is set aside.
class Percentile95 {
public:
    // Samples that are never added are 0.
    explicit Percentile95(std::size_t count) : count_(count) {}

    void add(double sample) {
        if (sample > least_kept_) {
            highest_.push_back(sample);
            if (highest_.size() > 2 * set_aside() + 2) {
                least_kept_ = select();
                highest_.resize(set_aside() + 1);
            }
        }
    }

    // Nothing without a sample.
    std::optional<double> value() { return count_ == 0 ? std::nullopt : std::optional(select()); }

    static std::optional<double> of(const std::vector<double>& samples) {
        Percentile95 percentile(samples.size());
        std::ranges::for_each(samples, [&](double sample) { percentile.add(sample); });
        return percentile.value();
    }

private:
    std::size_t set_aside() const { return count_ / 20; }

    double select() {
        if (highest_.size() <= set_aside()) {
            return 0;
        }
        std::ranges::nth_element(highest_, highest_.begin() + static_cast<std::ptrdiff_t>(set_aside()), std::greater{});
        return highest_[set_aside()];
    }

    std::size_t count_;
    double least_kept_ = 0;
    std::vector<double> highest_;
};

}  // namespace inquest::usage
