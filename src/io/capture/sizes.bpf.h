#pragma once

#include "bpf/task_types.bpf.h"

// The least power of two that holds so many bytes, from 4 KiB to 256 MiB.
static __always_inline __u32 size_shift(__u32 bytes) {
    __u32 shift = 12;
    if (bytes > 4096) {
        __u32 rest = (bytes - 1) >> 12;
        for (__u32 step = 8; step; step /= 2) {
            if (rest >> step) {
                rest >>= step;
                shift += step;
            }
        }
        shift++;
    }
    return shift;
}
