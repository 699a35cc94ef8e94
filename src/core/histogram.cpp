#include "core/histogram.h"

#include <algorithm>
#include <cmath>

namespace inquest {

std::uint64_t Histogram::lower_ns(unsigned index) {
    return index < 8 ? index : std::uint64_t{8 + index % 8} << (index / 8 - 1);
}

void Histogram::add(unsigned index, std::uint64_t count) {
    if (count == 0) {
        return;
    }
    index = std::min<unsigned>(index, LATENCY_BUCKETS - 1);
    // A large sum has few holes, so the bucket is seldom far before the place that it would have with none.
    auto place = buckets_.begin();
    if (!buckets_.empty() && index > buckets_.front().index) {
        place += std::min<std::size_t>(index - buckets_.front().index, buckets_.size());
        while (std::prev(place)->index >= index) {
            --place;
        }
    }
    if (place != buckets_.end() && place->index == index) {
        place->count += count;
    } else {
        buckets_.insert(place, {index, count});
    }
}

void Histogram::merge(const Histogram& other) {
    for (const auto& bucket : other.buckets_) {
        add(bucket.index, bucket.count);
    }
}

std::uint64_t Histogram::count() const {
    std::uint64_t total = 0;
    for (const auto& bucket : buckets_) {
        total += bucket.count;
    }
    return total;
}

std::optional<double> Histogram::quantile_ns(double quantile) const {
    const double rank = std::ceil(quantile * static_cast<double>(count()) - 1e-9);
    double seen = 0;
    for (const auto& bucket : buckets_) {
        seen += static_cast<double>(bucket.count);
        if (seen >= rank) {
            return static_cast<double>(lower_ns(bucket.index) + lower_ns(bucket.index + 1) - 1) / 2;
        }
    }
    return std::nullopt;
}

}  // namespace inquest
