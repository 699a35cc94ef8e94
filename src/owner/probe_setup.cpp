#include "owner/probe_setup.h"

#include <map>
#include <mutex>
#include <string>

#include "base/file.h"
#include "bpf/handles.h"

namespace inquest {

void share_owner_maps(bpf_object* object) {
    static std::mutex mutex;
    static std::map<std::string, Fd> shared;
    const std::lock_guard lock(mutex);
    for (const char* name : {"programs", "owner_scratches"}) {
        bpf_map* map = bpf_object__find_map_by_name(object, name);
        Fd& made = shared[name];
        if (!made) {
            made = Fd(bpf_map_create(bpf_map__type(map), name, bpf_map__key_size(map), bpf_map__value_size(map),
                                     bpf_map__max_entries(map), nullptr));
        }
        // If no map can be made, loading the probe says why.
        if (const int status = made ? bpf_map__reuse_fd(map, made.get()) : 0; status < 0) {
            throw bpf_error("share the names of programs", -status);
        }
    }
}

}  // namespace inquest
