#include "trace/graph/latencies.h"

#include <algorithm>

namespace inquest::trace {
namespace {

std::uint64_t bucket_start_ns(std::size_t bucket) {
    return bucket < 8 ? bucket : (4 + (bucket % 4)) << ((bucket / 4) - 1);
}

}  // namespace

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
