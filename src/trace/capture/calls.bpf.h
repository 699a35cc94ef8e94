// Reports the entry and exit of every selected function, through one kprobe-multi session (Linux 6.10 and later).
// libbpf refuses a whole object when the kernel lacks one of its functions, or declares it otherwise. So each form of
// bpf_session_is_return() has an object of its own.
#pragma once

#include "lanes.bpf.h"

// Declining the exit spares strangers its cost, and leaves the kernel's small pool of return hooks to the target.
enum { WATCH_EXIT = 0, SKIP_EXIT = 1 };

static __always_inline bool is_return(void* context);

static __always_inline bool is_muted(__u64 address) {
    const struct trace_state* shared = shared_state();
    return shared && shared->muted[(address >> 4) % TRACE_MUTED_SLOTS] == address;
}

// The kernel does not preempt this program.
SEC("kprobe.multi")
int on_call(void* context) {
    struct batch* batch = batch_of_cpu();
    if (!batch)
        return SKIP_EXIT;
    struct lane lane;
    const bool is_batched = batch->open_for && !batch->users && batch->count < BATCH_RECORDS && !is_in_interrupt();
    if (!is_batched && !running_for_target(&lane))
        return SKIP_EXIT;

    const __u64 address = bpf_get_func_ip(context);
    const enum trace_kind kind = is_return(context) ? TRACE_LEAVE : TRACE_ENTER;
    if (kind == TRACE_ENTER && is_muted(address))
        return SKIP_EXIT;
    if (is_batched)
        add_to_batch(batch, batch->open_for, kind, address);
    else if (emit(&lane, kind, address) && *lane.flags == LANE_TARGET && batch->running == lane.id)
        batch->open_for = lane.id;
    return WATCH_EXIT;
}
