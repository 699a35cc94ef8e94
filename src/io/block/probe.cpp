#include "io/block/probe.h"

#include <atomic>

#include "base/log.h"
#include "bpf/kernel.h"
#include "bpf/standby.h"
#include "owner/probe_setup.h"

// It uses the types of tally_abi.h.
#include "block.skel.h"

namespace inquest {
namespace {

// The flags are an enum from Linux 6.11 on, at first without a name.
std::uint32_t flush_sequence_flag(const KernelTypes& types) {
    constexpr std::uint32_t kBitBeforeEnum = 4;
    return 1U << types.enum_value("__RQF_FLUSH_SEQ").value_or(kBitBeforeEnum);
}

block_bpf* load_block_probe(bool whole_host) {
    require_atomic_exchange("block tracing");
    const KernelTypes types;
    const auto load = [&](bool hooks_throttle) {
        const auto configure = [&](block_bpf& probe) {
            share_owner_maps(probe.obj);
            probe.rodata->watches_whole_host = whole_host;
            probe.rodata->in_flush_sequence = flush_sequence_flag(types);
            bpf_program__set_autoload(probe.progs.throttle_bio, hooks_throttle);
            if (!types.has_tracepoint("writeback_dirty_folio")) {
                bpf_program__set_attach_target(probe.progs.dirty_folio, 0, "writeback_dirty_page");
            }
            configure_standbys(probe);
        };
        return load_skeleton<block_bpf>("block", configure).release();
    };
    if (types.has_function("__blk_throtl_bio")) {
        try {
            return load(true);
        } catch (const Error& error) {
            // A kernel may refuse fentry.
            log_debug(error.what());
        }
    }
    return load(false);
}

}  // namespace

BlockProbe::BlockProbe(const std::string& protocol, const std::string& cgroup, std::int64_t slow_request_ns)
    : skeleton_(load_block_probe(cgroup.empty())), tally_(protocol, *skeleton_, cgroup) {
    tally_.report_requests_from(slow_request_ns);
    // A request's end is watched before its start is, so that none seems to last for ever.
    const auto& programs = skeleton_->progs;
    for (auto* program : {programs.end_request, programs.end_stacked, programs.dirty_folio, programs.queue_bio}) {
        attach_with_standbys(skeleton_->obj, program, links_);
    }
    if (bpf_program__autoload(programs.throttle_bio)) {
        links_.emplace_back(bpf_program__attach(programs.throttle_bio));
    }
}

void BlockProbe::destroy(block_bpf* skeleton) {
    block_bpf::destroy(skeleton);
}

void BlockProbe::time_issues_if_needed() {
    if (!issues_ && std::atomic_ref(skeleton_->bss->lacks_issue_times) != 0) {
        issues_ = attach(skeleton_->progs.issue_request);
    }
}

}  // namespace inquest
