// usage: empty_hooks HOOK...
// Attaches programs that do nothing, and waits: the floor under any observer that uses the same hooks.
//   tracepoint:NAME    left out if the kernel has none of this name
//   cgroup:DIRECTORY      making a socket, sending and receiving
//   device:NAME        both directions, by tcx
#include <net/if.h>

#include <array>
#include <vector>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "bpf/kernel.h"
#include "bpf/options.h"
#include "traffic/probe/device_hooks.h"

namespace inquest {
namespace {

int must(int result, const std::string& attempt) {
    if (result < 0) {
        throw bpf_error(attempt, -result);
    }
    return result;
}

int program_returning(int verdict, bpf_prog_type type, bpf_attach_type place = {}) {
    const std::array<bpf_insn, 2> code{{{.code = BPF_ALU64 | BPF_MOV, .imm = verdict}, {.code = BPF_JMP | BPF_EXIT}}};
    const bpf_prog_load_opts options{.sz = SIZE_UP_TO(bpf_prog_load_opts, expected_attach_type),
                                     .expected_attach_type = place};
    return must(bpf_prog_load(type, "empty", "GPL", code.data(), code.size(), &options), "load an empty program");
}

void attach_to_cgroup(const std::string& directory) {
    const Fd cgroup = open_cgroup(directory);
    for (const auto& [type, place] : {std::pair{BPF_PROG_TYPE_CGROUP_SOCK, BPF_CGROUP_INET_SOCK_CREATE},
                                      {BPF_PROG_TYPE_CGROUP_SKB, BPF_CGROUP_INET_INGRESS},
                                      {BPF_PROG_TYPE_CGROUP_SKB, BPF_CGROUP_INET_EGRESS}}) {
        must(bpf_link_create(program_returning(1, type, place), cgroup.get(), place, nullptr),
             "attach to " + directory);
    }
}

void run(const std::vector<std::string>& hooks) {
    Signals signals;
    std::vector<Fd> devices;
    for (const auto& hook : hooks) {
        const auto name = hook.substr(hook.find(':') + 1);
        if (hook.starts_with("tracepoint:")) {
            const int link = bpf_raw_tracepoint_open(name.c_str(), program_returning(0, BPF_PROG_TYPE_RAW_TRACEPOINT));
            must(link == -ENOENT ? 0 : link, "attach to " + name);
        } else if (hook.starts_with("cgroup:")) {
            attach_to_cgroup(name);
        } else if (hook.starts_with("device:")) {
            for (const bool egress : {false, true}) {
                devices.push_back(attach_to_device(static_cast<int>(if_nametoindex(name.c_str())), egress,
                                                   program_returning(-1, BPF_PROG_TYPE_SCHED_CLS)));
            }
        } else {
            throw bad_input(hook + " is no hook", "see the top of lab/tools/empty_hooks.cpp");
        }
    }
    log_info("ready");
    while (signals.wait(kHour * kNsPerSecond) != Signals::Event::stop) {
    }
}

}  // namespace
}  // namespace inquest

int main(int argc, char** argv) {
    try {
        inquest::run({argv + 1, argv + argc});
        return 0;
    } catch (const std::exception& error) {
        inquest::log_error(error);
        return 1;
    }
}
