#pragma once

#include "base/clock.h"
#include "core/config_reader/load.h"

namespace inquest {

struct StorageConfig {
    std::int64_t slow_request_ns = 10'000'000;  // Single requests are kept from this latency on.
    std::int64_t slow_part_ns = 15'000'000;     // A connection is not "ok" once a part of its latency is this long.
    bool probe = true;
    std::int64_t probe_every_ns = 2 * kNsPerSecond;
};

// [nfs] and [rpc].
SectionReader nfs_sections();

}  // namespace inquest
