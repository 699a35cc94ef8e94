// Reports the entry and exit of every selected function, through one kprobe-multi session (Linux 6.10 and later).
// libbpf refuses a whole object when the kernel lacks one of its functions, or declares it otherwise. So each form of
// bpf_session_is_return() has an object of its own.
#pragma once

#include "lanes.bpf.h"

// Declining the exit spares strangers its cost, and leaves the kernel's small pool of return hooks to the target.
enum { WATCH_EXIT = 0, SKIP_EXIT = 1 };

static __always_inline bool is_return(void* context);

SEC("kprobe.multi")
int on_call(void* context) {
    struct lane lane;
    if (!running_for_target(&lane))
        return SKIP_EXIT;

    const __u64 address = bpf_get_func_ip(context);
    if (is_return(context)) {
        emit(&lane, TRACE_LEAVE, address);
        return WATCH_EXIT;
    }
    const struct trace_state* shared = shared_state();
    if (shared && shared->muted[(address >> 4) % TRACE_MUTED_SLOTS] == address)
        return SKIP_EXIT;
    emit(&lane, TRACE_ENTER, address);
    return WATCH_EXIT;
}
