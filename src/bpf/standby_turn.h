// Which copy of a program handles an event: see standby.bpf.h. Valid C and C++.
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum { STANDBYS = 2 };

// The copy that ran last in a thread.
struct standby_turn {
    __u64 event;
    __u32 copies_after;
};

// The order of the copies alone would take a new event for the last one, if the last one's late copies and the new
// one's early copies were skipped. Two events in a row may have the same number, so that alone would not do either.
static inline bool takes_turn(struct standby_turn* last, __u64 event, __u32 copies_after) {
    const bool is_first = last->event != event || last->copies_after <= copies_after;
    last->event = event;
    last->copies_after = copies_after;
    return is_first;
}
