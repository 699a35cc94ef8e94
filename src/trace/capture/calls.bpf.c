// Reports the entry and exit of every selected function, through one kprobe-multi session (Linux 6.10 and later).
// An object of its own, because libbpf refuses a whole object when the kernel lacks one of its functions.
#include "lanes.bpf.h"

extern bool bpf_session_is_return(void) __ksym;

// Declining the exit spares strangers its cost, and leaves the kernel's small pool of return hooks to the target.
enum { WATCH_EXIT = 0, SKIP_EXIT = 1 };

SEC("kprobe.multi")
int on_call(void* context) {
    struct lane lane;
    if (!running_for_target(&lane))
        return SKIP_EXIT;

    const __u64 address = bpf_get_func_ip(context);
    if (bpf_session_is_return()) {
        emit(&lane, TRACE_LEAVE, address);
        return WATCH_EXIT;
    }
    if (lane.all->muted[(address >> 4) % TRACE_MUTED_SLOTS] == address)
        return SKIP_EXIT;
    emit(&lane, TRACE_ENTER, address);
    return WATCH_EXIT;
}
