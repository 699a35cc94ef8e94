#pragma once

#include <vector>

#include "bpf/handles.h"

// The loader's part of standby.bpf.h.
namespace inquest {

// Has the standbys loaded whose own programs are, if this kernel needs any. Returns whether it does.
bool choose_standbys(bpf_object* object);

// Call it last before the skeleton is loaded.
void configure_standbys(auto& unloaded) {
    unloaded.rodata->has_standbys = choose_standbys(unloaded.obj);
    bpf_map__set_autocreate(unloaded.maps.standby_turns, unloaded.rodata->has_standbys != 0);
}

// Attaches the program and then its standbys, as far as they are loaded.
void attach_with_standbys(const bpf_object* object, bpf_program* program, std::vector<BpfLink>& links);

}  // namespace inquest
