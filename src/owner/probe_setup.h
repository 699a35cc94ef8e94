#pragma once

#include <bpf/libbpf.h>

namespace inquest {

// Has a probe that is built on owner.bpf.h use the same two large maps as the process's other probes: the descriptions
// of programs, and the room in which descriptions are made.
void share_owner_maps(bpf_object* object);

bool has_v1_cgroups();

// Call it before such a probe is loaded.
template <class Probe>
void prepare_owners(Probe& probe) {
    share_owner_maps(probe.obj);
    probe.rodata->has_v1_cgroups = has_v1_cgroups();
}

}  // namespace inquest
