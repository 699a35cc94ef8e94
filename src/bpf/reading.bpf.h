// Reading the kernel's fields.
#pragma once

#include "bpf/task_types.bpf.h"

#define HAS(type, field) bpf_core_field_exists(struct type, field)
#define OFFSET_OF(type, field) __builtin_preserve_field_info(((struct type*)0)->field, BPF_FIELD_BYTE_OFFSET)

// Reads through an address that the verifier knows nothing about. A stale one gives zero or garbage, never a fault.
// The address is worked out first, or libbpf would look for its fields in the kernel's types too.
#define READ_AT(type, address, ...)                          \
    ({                                                       \
        const struct type* object = (struct type*)(address); \
        BPF_CORE_READ(object, __VA_ARGS__);                  \
    })

static __always_inline __u64 read_word(__u64 address) {
    __u64 word;
    bpf_probe_read_kernel(&word, sizeof word, (void*)address);
    return word;
}
