#pragma once

#include <memory>

#include "module/metrics.h"

namespace inquest {

// By tenant: those of the kernel's NFS client, and those of each other protocol.
std::unique_ptr<DatasetCounters> make_nfs_counters();
std::unique_ptr<DatasetCounters> make_io_counters();

}  // namespace inquest
