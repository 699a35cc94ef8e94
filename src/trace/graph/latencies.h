#pragma once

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

    void add(std::uint64_t duration_ns, std::uint64_t calls = 1);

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
