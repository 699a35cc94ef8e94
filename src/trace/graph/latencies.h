#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace inquest::trace {

// A histogram from nanoseconds to hours, with four buckets to each doubling.
class Latencies {
public:
    struct Bucket {
        std::uint64_t from_ns = 0;
        std::uint64_t to_ns = 0;
        std::uint64_t calls = 0;
    };

    static constexpr std::size_t bucket_of(std::uint64_t duration_ns) {
        constexpr std::uint64_t kLongestNs = std::uint64_t{1} << 50U;
        const auto capped = std::min(duration_ns, kLongestNs);
        const auto shift = static_cast<std::size_t>(std::bit_width(capped | 4U)) - 3;
        return (shift * 4) + (capped >> shift);
    }

    void add(std::uint64_t duration_ns, std::uint64_t calls = 1) { add_to_bucket(bucket_of(duration_ns), calls); }
    void add_to_bucket(std::size_t bucket, std::uint64_t calls) {
        if (bucket >= buckets_.size()) [[unlikely]] {
            buckets_.resize(bucket + 1);
        }
        buckets_[bucket] += calls;
        count_ += calls;
    }

    std::uint64_t count() const { return count_; }
    // Includes the whole bucket that holds `duration_ns`.
    std::uint64_t count_from(std::uint64_t duration_ns) const;
    // The middle of the bucket, so within an eighth of the truth. Zero when empty.
    std::uint64_t quantile_ns(double share) const;
    std::vector<Bucket> filled_buckets() const;

private:
    std::vector<std::uint64_t> buckets_;
    std::uint64_t count_ = 0;
};

}  // namespace inquest::trace
