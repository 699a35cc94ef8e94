#pragma once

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
