// What the kernel knows of the cost of a process's BPF programs.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "base/handle.h"

namespace inquest {

struct ProgramStatistics {
    std::uint64_t runs = 0;
    std::uint64_t run_ns = 0;
};

// Until this closes, the kernel times every BPF program of the host. It is empty without CAP_SYS_ADMIN.
Fd time_programs();

// The sum over the programs that the process holds, of the runs that were timed.
ProgramStatistics statistics_of_programs(pid_t process);

}  // namespace inquest
