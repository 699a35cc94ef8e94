#include "base/instant.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "base/file.h"
#include "base/identifier.h"
#include "base/text.h"

namespace inquest {

Instant Instant::now() {
    static const std::string boot(trim(try_read_file("/proc/sys/kernel/random/boot_id").value_or(random_id())));
    // The system call itself: a preloaded library that fakes the time shifts this clock too.
    timespec since_boot{};
    ::syscall(SYS_clock_gettime, CLOCK_BOOTTIME, &since_boot);
    return {inquest::wall_ns(), since_boot.tv_sec * kNsPerSecond + since_boot.tv_nsec, boot};
}

}  // namespace inquest
