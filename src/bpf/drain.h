#pragma once

#include <array>
#include <memory>

#include "bpf/handles.h"

namespace inquest {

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
