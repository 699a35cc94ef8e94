// What the running kernel offers.
#pragma once

#include <optional>
#include <string>

#include <bpf/btf.h>

#include "base/handle.h"

namespace inquest {

// The kernel's own type information. It takes megabytes, so keep it only while loading.
class KernelTypes {
public:
    KernelTypes();

    bool has_tracepoint(const std::string& name) const;
    bool has_function(const std::string& name) const;
    bool has_structure(const std::string& name) const;
    // Nothing if there is no such function.
    std::optional<int> parameter_count(const std::string& function) const;
    // See bpf/standby.bpf.h.
    bool preempts_tracepoints() const;
    bool has_tcx() const { return enum_value("BPF_TCX_INGRESS").has_value(); }
    std::optional<std::uint32_t> enum_value(std::string_view name) const;

private:
    Handle<btf, btf__free> types_;
};

std::string kernel_release();

// Where cgroup v2 is mounted.
std::string cgroup_mount();

// The directory of a --cgroup option; the root for the empty text. One that is not cgroup v2 is bad input.
Fd open_cgroup(const std::string& directory);

// The id by which BPF programs know that cgroup.
std::uint64_t cgroup_id(const Fd& directory);

bool has_capability(int capability);

}  // namespace inquest
