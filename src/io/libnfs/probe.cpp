#include "io/libnfs/probe.h"

#include <atomic>

#include <fmt/core.h>

#include "bpf/kernel.h"
#include "bpf/options.h"
#include "io/remote/tcp_sockets.h"
#include "owner/probe_setup.h"

// It uses the types of libnfs_abi.h.
#include "libnfs.skel.h"

namespace inquest {
namespace {

libnfs_bpf* load_libnfs_probe(bool whole_host) {
    if (!KernelTypes().enum_value("BPF_FUNC_task_pt_regs")) {
        throw Error("this kernel's BPF cannot read a task's registers, which libnfs tracing needs",
                    "boot Linux 5.15 or later");
    }
    const auto configure = [&](libnfs_bpf& probe) {
        share_owner_maps(probe.obj);
        probe.rodata->watches_whole_host = whole_host;
        probe.rodata->coarse_place = (1U << LIBNFS_FILE_SHIFT) - 1;
        probe.rodata->jiffy_ns = jiffy_ns();
    };
    return load_skeleton<libnfs_bpf>("libnfs", configure).release();
}

}  // namespace

LibnfsProbe::LibnfsProbe(const std::string& protocol, const std::string& cgroup)
    : skeleton_(load_libnfs_probe(cgroup.empty())), tally_(protocol, *skeleton_, cgroup) {}

void LibnfsProbe::destroy(libnfs_bpf* skeleton) {
    libnfs_bpf::destroy(skeleton);
}

libnfs_state& LibnfsProbe::state() const {
    return skeleton_->bss->libnfs;
}

std::vector<BpfLink> LibnfsProbe::hook(const std::string& library) const {
    constexpr int kEveryProcess = -1;
    const auto& programs = skeleton_->progs;
    std::vector<BpfLink> links;
    // A call's end is watched before its start is, so that none seems to last for ever.
    for (const auto& [program, function] : {std::pair(programs.process_reply, "rpc_process_pdu"),
                                            {programs.fail_calls, "rpc_error_all_pdus"},
                                            {programs.cancel_calls, "rpc_destroy_context"},
                                            {programs.set_error, "rpc_set_error"},
                                            {programs.queue_call, "rpc_queue_pdu"}}) {
        const bpf_uprobe_opts options{.sz = SIZE_UP_TO(bpf_uprobe_opts, func_name), .func_name = function};
        if (!links.emplace_back(
                bpf_program__attach_uprobe_opts(program, kEveryProcess, library.c_str(), 0, &options))) {
            const int code = errno;
            throw bpf_error(fmt::format("hook its {}", function), code);
        }
    }
    return links;
}

void LibnfsProbe::time_sends(bool is_wanted) {
    if (is_wanted != (sends_ != nullptr)) {
        sends_ = is_wanted ? attach(skeleton_->progs.send_call) : nullptr;
        std::atomic_ref(state().times_sends) = is_wanted ? 1 : 0;
    }
}

}  // namespace inquest
