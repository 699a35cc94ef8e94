#pragma once

#include <memory>
#include <span>

#include "bpf/handles.h"

namespace inquest {

// Takes these rows out of a hash map that no program is writing to, and returns how many of them were there. It visits
// no other bucket, but makes two system calls for each key.
template <class Key, class Value>
std::size_t drain_keys(const bpf_map* map, std::span<const Key> keys, auto take) {
    std::size_t found = 0;
    for (const Key& key : keys) {
        if (Value value; bpf_map_lookup_elem(bpf_map__fd(map), &key, &value) == 0 &&
                         bpf_map_delete_elem(bpf_map__fd(map), &key) == 0) {
            take(key, value);
            ++found;
        }
    }
    return found;
}

// Empties a hash map that no program is writing to, calling `take(key, value)` for each row.
template <class Key, class Value>
void drain_map(const bpf_map* map, auto take) {
    constexpr __u32 kBatchRows = 512;
    const auto keys = std::make_unique_for_overwrite<Key[]>(kBatchRows);
    const auto values = std::make_unique_for_overwrite<Value[]>(kBatchRows);
    __u32 position = 0;
    for (bool first = true;; first = false) {
        __u32 count = kBatchRows;
        const int status = bpf_map_lookup_and_delete_batch(bpf_map__fd(map), first ? nullptr : &position, &position,
                                                           keys.get(), values.get(), &count, nullptr);
        if (status < 0 && status != -ENOENT) {
            throw bpf_error("read the kernel's counts", -status);
        }
        for (__u32 i = 0; i < count; ++i) {
            take(keys[i], values[i]);
        }
        if (status == -ENOENT) {
            return;
        }
    }
}

}  // namespace inquest
