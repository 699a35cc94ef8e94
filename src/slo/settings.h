#pragma once

#include <optional>

#include "base/clock.h"
#include "core/config_reader/load.h"

namespace inquest {

struct SlaConfig {
    struct Latency {
        std::string name;  // "p99".
        double quantile = 0;
        std::int64_t limit_ns = 0;
    };

    std::string name;
    Match match;
    Seconds window = kMinute;

    // For tenants of storage.
    std::vector<Latency> latencies;
    std::optional<double> min_iops;
    std::optional<double> max_iops;
    std::optional<double> availability;
    std::optional<std::uint64_t> max_size;  // Larger requests are not judged.

    // Or for services on a link.
    std::string link;
    double min_bits_per_second = 0;
};

using Slas = std::vector<SlaConfig>;

// [[sla]]. It needs the links.
SectionReader sla_section();

}  // namespace inquest
