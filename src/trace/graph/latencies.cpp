#include "trace/graph/latencies.h"

#include <algorithm>
#include <bit>

namespace inquest::trace {
namespace {

constexpr std::uint64_t kLongestNs = std::uint64_t{1} << 50U;

std::size_t bucket_of(std::uint64_t duration_ns) {
    if (duration_ns < 8) {
        return duration_ns;
    }
    const auto capped = duration_ns < kLongestNs ? duration_ns : kLongestNs;
    const auto shift = static_cast<std::size_t>(std::bit_width(capped)) - 3;
    return (shift * 4) + (capped >> shift);
}

std::uint64_t bucket_start_ns(std::size_t bucket) {
    return bucket < 8 ? bucket : (4 + (bucket % 4)) << ((bucket / 4) - 1);
}

}  // namespace

void Latencies::add(std::uint64_t duration_ns, std::uint64_t calls) {
    const auto bucket = bucket_of(duration_ns);
    if (bucket >= buckets_.size()) {
        buckets_.resize(bucket + 1);
    }
    buckets_[bucket] += calls;
    count_ += calls;
}

std::uint64_t Latencies::count_from(std::uint64_t duration_ns) const {
    std::uint64_t calls = 0;
    for (auto bucket = bucket_of(duration_ns); bucket < buckets_.size(); ++bucket) {
        calls += buckets_[bucket];
    }
    return calls;
}

std::uint64_t Latencies::quantile_ns(double share) const {
    const double rank = std::max(1.0, share * static_cast<double>(count_));
    std::uint64_t seen = 0;
    for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
        seen += buckets_[bucket];
        if (static_cast<double>(seen) >= rank) {
            return (bucket_start_ns(bucket) + bucket_start_ns(bucket + 1)) / 2;
        }
    }
    return 0;
}

std::vector<Latencies::Bucket> Latencies::filled_buckets() const {
    std::vector<Bucket> filled;
    for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
        if (buckets_[bucket] != 0) {
            filled.push_back({bucket_start_ns(bucket), bucket_start_ns(bucket + 1), buckets_[bucket]});
        }
    }
    return filled;
}

}  // namespace inquest::trace
