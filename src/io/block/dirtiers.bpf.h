// Remembers who dirtied each part of a file, because another task writes it back, and much later.
#pragma once

#include "io/block/kernel_types.bpf.h"
#include "io/capture/tally.bpf.h"

enum { EXTENT_PAGE_BITS = 6, DIRTIER_BITS = 18, PF_MEMALLOC_NOIO = 0x80000, PF_LOCAL_THROTTLE = 0x100000 };

// Sealed parties, of extents and of whole files. A newer one takes the place of an older.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << DIRTIER_BITS);
    __type(key, __u32);
    __type(value, __u64);
} dirtiers SEC(".maps");

// Only a loop device's worker has both of the last two. What it does was counted at its device.
static __always_inline bool is_loop_worker(__u32 flags) {
    const __u32 all = PF_KTHREAD | PF_MEMALLOC_NOIO | PF_LOCAL_THROTTLE;
    return (flags & all) == all;
}

static __always_inline __u64 extent_of(__u64 mapping, __u64 folio) {
    // The index follows the mapping, under whatever name.
    const __u64 index = read_word(folio + OFFSET_OF(page___block, mapping) + 8);
    return mix(mix(0, mapping), (index >> EXTENT_PAGE_BITS) + 1);
}

static __always_inline __u64* dirtier_of(__u64 subject) {
    return bpf_map_lookup_elem(&dirtiers, &(__u32){subject % (1 << DIRTIER_BITS)});
}

static __always_inline void note_dirtier(__u64 subject, __u64 party) {
    __u64* entry = dirtier_of(subject);
    if (entry)
        *entry = seal(subject, party);
}

static __always_inline __u64 known_dirtier(__u64 subject) {
    const __u64* entry = dirtier_of(subject);
    const __u64 sealed = entry ? *entry : 0;
    return sealed && seal(subject, sealed) == sealed ? sealed % PARTIES : PARTY_UNKNOWN;
}

// Before Linux 5.16 it is attached to writeback_dirty_page.
SEC("tp_btf/writeback_dirty_folio")
int dirty_folio(__u64* arguments) {
    if (!current_is_watched())
        return 0;
    const struct task_struct* task = bpf_get_current_task_btf();
    const __u64 party = is_loop_worker(task->flags) ? PARTY_NOT_COUNTED
                        : task->flags & PF_KTHREAD  ? PARTY_KERNEL
                                                    : current_party(task);
    const __u64 mapping = address_of((void*)arguments[1]);
    note_dirtier(extent_of(mapping, address_of((void*)arguments[0])), party);
    note_dirtier(mix(0, mapping), party);
    return 0;
}

// A tail page's second word is odd. It holds the address of the head, or from Linux 7.1 on a mask that gives it.
static __always_inline __u64 folio_of(__u64 page) {
    const __u64 word = read_word(page + 8);
    return !(word & 1) ? page : word >> 32 == 0xffffffff ? page & word : word - 1;
}

enum { IS_NO_WRITEBACK = PARTIES };

// The party that dirtied the first page of a write.
__noinline __u32 dirtier_behind(__u64 bio) {
    const __u64 folio = folio_of((__u64)READ_AT(bio___block, bio, bi_io_vec, bv_page));
    if (!(read_word(folio) >> bpf_core_enum_value(enum pageflags___block, PG_writeback___block) & 1))
        return IS_NO_WRITEBACK;
    const __u64 mapping = read_word(folio + OFFSET_OF(page___block, mapping));
    const __u64 party = known_dirtier(extent_of(mapping, folio));
    return party != PARTY_UNKNOWN ? party : known_dirtier(mix(0, mapping));
}
