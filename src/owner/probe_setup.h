#pragma once

#include <bpf/libbpf.h>

namespace inquest {

// Has a probe that is built on owner.bpf.h use the same two large maps as the process's other probes: the descriptions
// of programs, and the room in which descriptions are made. Call it before the probe is loaded.
void share_owner_maps(bpf_object* object);

}  // namespace inquest
