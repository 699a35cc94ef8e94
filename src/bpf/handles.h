#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/error.h"
#include "base/handle.h"

namespace inquest {

// Destroying a link detaches its program. Declare it after the Skeleton that it came from.
using BpfLink = Handle<bpf_link, bpf_link__destroy>;

template <class Generated>
using Skeleton = Handle<Generated, Generated::destroy>;

// With advice on privileges if the code says that they are missing.
Error bpf_error(std::string_view attempt, int code);

// libbpf speaks only under --verbose.
void route_libbpf_log();

// `configure` runs between open and load, the only time that constants and map sizes can change.
template <class Generated>
Skeleton<Generated> load_skeleton(const std::string& name, auto configure) {
    route_libbpf_log();
    Skeleton<Generated> skeleton{Generated::open()};
    if (!skeleton) {
        const int code = errno;
        throw bpf_error("open the " + name + " probe", code);
    }
    configure(*skeleton);
    if (const int status = Generated::load(skeleton.get()); status < 0) {
        throw bpf_error("load the " + name + " probe", -status);
    }
    return skeleton;
}

// Before Linux 5.12, a global function cannot take a pointer. This has the verifier check each such function as a part
// of its callers, which is slower. Call it before the object is loaded.
void make_pointer_functions_static(bpf_object* object);

// Attaches a program to the hook that its section names.
BpfLink attach(const bpf_program* program);

// Runs a raw_tp program that is attached to nothing, and returns its result.
std::uint32_t run_once(const bpf_program* program, std::span<const __u64> arguments = {});

// How often the kernel has skipped a program because it was already running on that CPU. Zero for one that is not
// loaded.
std::uint64_t skipped_runs(int program_fd);

struct Unmap {
    std::size_t bytes = 0;
    void operator()(void* start) const;
};

// The entries of an array with BPF_F_MMAPABLE, in our own memory.
template <class Entries>
using MappedArray = std::unique_ptr<Entries, Unmap>;

MappedArray<void> map_bytes(const bpf_map* array);

template <class Entries>
MappedArray<Entries> map_array(const bpf_map* array) {
    auto bytes = map_bytes(array);
    return {static_cast<std::remove_extent_t<Entries>*>(bytes.release()), bytes.get_deleter()};
}

// Returns once every BPF program that was running has finished. A source that switches its programs to a second
// map waits here before it reads the first, so no count is lost.
class ProgramBarrier {
public:
    ProgramBarrier();
    void wait() const;

private:
    Fd inner_;
    Fd outer_;
};

}  // namespace inquest
