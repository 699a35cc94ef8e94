#include "base/workload.h"

#include <sys/resource.h>
#include <unistd.h>

namespace inquest {

// On Linux each thread has its own nice value.
void lower_thread_priority() {
    constexpr int kNicer = 10;
    ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, ::getpid()) + kNicer);
}

}  // namespace inquest
