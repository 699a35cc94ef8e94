#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/histogram_abi.h"

namespace inquest {

// Counts of latencies in fixed buckets, so that any two merge exactly.
class Histogram {
public:
    struct Bucket {
        unsigned index;
        std::uint64_t count;
        bool operator==(const Bucket&) const = default;
    };

    // The least latency that falls into a bucket.
    static std::uint64_t lower_ns(unsigned index);

    void record(std::uint64_t ns, std::uint64_t count = 1) { add(latency_bucket(ns), count); }
    void add(unsigned index, std::uint64_t count);
    void merge(const Histogram& other);

    std::uint64_t count() const;

    // The middle of the bucket that holds the quantile (0 to 1) by nearest rank. Nothing if empty.
    std::optional<double> quantile_ns(double quantile) const;

    // Those in use, in rising order.
    const std::vector<Bucket>& buckets() const { return buckets_; }

    bool operator==(const Histogram&) const = default;

private:
    std::vector<Bucket> buckets_;
};

}  // namespace inquest
