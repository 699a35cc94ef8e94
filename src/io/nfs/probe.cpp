#include "io/nfs/probe.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "bpf/kernel.h"
#include "bpf/standby.h"
#include "io/capture/protocol.h"
#include "nfs.skel.h"
#include "owner/probe_setup.h"

namespace inquest {
namespace {

bool is_running(const std::string& module) {
    const auto directory = "/sys/module/" + module;
    const auto state = try_read_file(directory + "/initstate");
    // What is built in has its directory but no state. A module that is still starting may have none either.
    return state ? trim(*state) == "live"
                 : ::access((directory + "/parameters").c_str(), F_OK) == 0 &&
                       ::access((directory + "/holders").c_str(), F_OK) != 0;
}

// What is built in has its types in the kernel's own.
void require_types_of(const std::string& module) {
    if (is_readable("/sys/module/" + module + "/initstate") && !is_readable("/sys/kernel/btf/" + module)) {
        throw Error("this kernel has no BTF for its module " + module + ", which NFS and RPC tracing needs",
                    "boot Linux 5.12 or later, built with CONFIG_DEBUG_INFO_BTF_MODULES, and use its own NFS modules");
    }
}

// The loader's own errors would not say what is missing.
void require_kernel_features(bool has_nfs) {
    require_types_of("sunrpc");
    if (has_nfs) {
        require_types_of("nfs");
    }
    require_atomic_exchange("NFS and RPC tracing");
}

std::vector<std::string> describe_lost(std::uint32_t details) {
    constexpr std::array<std::pair<nfs_detail, const char*>, 7> kEffects{{
        {NFS_DETAIL_MOUNTS, "requests have no mount, and paths begin at the export"},
        {NFS_DETAIL_MOUNTS_OF_METADATA, "metadata requests have no mount"},
        {NFS_DETAIL_FILES_OF_METADATA, "metadata requests have no file or mount"},
        {NFS_DETAIL_IN_FLIGHT, "requests in flight are not seen"},
        {NFS_DETAIL_WAITING, "requests that wait for a slot may not be seen"},
        {NFS_DETAIL_TCP, "the state of TCP connections is not seen"},
        {NFS_DETAIL_LOCKS, "waits for locks may not be seen"},
    }};
    std::vector<std::string> sentences;
    for (const auto& [detail, effect] : kEffects) {
        if ((details & detail) != 0) {
            sentences.push_back(std::string("this kernel has moved a field that inquest reads, so ") + effect);
        }
    }
    return sentences;
}

// In the order in which a request passes them.
std::array<bpf_program*, 4> tracepoint_programs(const nfs_bpf& probe) {
    return {probe.progs.begin_read, probe.progs.begin_write, probe.progs.begin_call, probe.progs.end_call};
}

// A lock's end is watched before its start is, so that none seems to last for ever.
std::array<bpf_program*, 6> function_programs(const nfs_bpf& probe) {
    return {probe.progs.dirty_by_write,  probe.progs.dirty_by_mapping, probe.progs.leave_nfs_lock,
            probe.progs.leave_nfs_flock, probe.progs.enter_nfs_lock,   probe.progs.enter_nfs_flock};
}

nfs_bpf* load_probe(bool has_nfs, bool whole_host) {
    require_kernel_features(has_nfs);
    const auto load = [&](bool hooks_functions) {
        return load_skeleton<nfs_bpf>("NFS",
                                      [&](nfs_bpf& probe) {
                                          share_owner_maps(probe.obj);
                                          probe.rodata->has_nfs = has_nfs;
                                          probe.rodata->watches_whole_host = whole_host;
                                          bpf_program__set_autoload(probe.progs.begin_read, has_nfs);
                                          bpf_program__set_autoload(probe.progs.begin_write, has_nfs);
                                          for (auto* program : function_programs(probe)) {
                                              bpf_program__set_autoload(program, hooks_functions);
                                          }
                                          configure_standbys(probe);
                                      })
            .release();
    };
    if (has_nfs) {
        try {
            return load(true);
        } catch (const Error& error) {
            // A kernel may have inlined such a function, or may refuse its hook.
            log_debug(error.what());
        }
    }
    return load(false);
}

// The last row takes what found no room, and has no key.
template <class Row, std::size_t count>
void take_rows(__u64 (&keys)[count], Row* rows, const auto& take) {
    for (std::size_t index = 0; index < count; ++index) {
        if (keys[index] != 0 || index == count - 1) {
            take(rows[index]);
            rows[index] = {};
            keys[index] = 0;
        }
    }
}

}  // namespace

NfsSupport NfsSupport::of_this_kernel() {
    const bool rpc = is_running("sunrpc");
    return {.rpc = rpc, .nfs = rpc && is_running("nfs")};
}

NfsProbe::NfsProbe(bool has_nfs, const std::string& cgroup, std::int64_t slow_request_ns)
    : skeleton_(load_probe(has_nfs, cgroup.empty())),
      nfs_rows_(map_array<nfs_row>(skeleton_->maps.nfs_rows)),
      owner_names_(*skeleton_, cgroup) {
    report_requests_from(slow_request_ns);
    confine(skeleton_->maps.watched_cgroup, cgroup);
    const auto keep_event = [](void* received, void* data, std::size_t size) noexcept {
        const auto* bytes = static_cast<const char*>(data);
        static_cast<std::vector<std::vector<char>>*>(received)->emplace_back(bytes, bytes + size);
        return 0;
    };
    events_.reset(ring_buffer__new(bpf_map__fd(skeleton_->maps.events), keep_event, &received_, nullptr));
    if (!events_) {
        throw bpf_error("read the NFS probe's events", errno);
    }

    const auto& programs = skeleton_->progs;
    limitations_ = describe_lost(run_once(programs.prepare));
    if (has_nfs) {
        const auto attaches = [&](const bpf_program* program) {
            return links_.emplace_back(bpf_program__autoload(program) ? bpf_program__attach(program) : nullptr) !=
                   nullptr;
        };
        if (!std::ranges::all_of(function_programs(*skeleton_), attaches)) {
            limitations_.emplace_back(
                "this kernel refuses fentry, so buffered writes have a user but may lack program and job, "
                "and waits for locks are not seen");
        }
    }
    for (auto* program : tracepoint_programs(*skeleton_)) {
        attach_with_standbys(skeleton_->obj, program, links_);
    }
}

NfsProbe::~NfsProbe() = default;

void NfsProbe::destroy(nfs_bpf* skeleton) {
    nfs_bpf::destroy(skeleton);
}

void NfsProbe::report_requests_from(std::int64_t slow_request_ns) {
    std::atomic_ref(skeleton_->bss->slow_request_ns) = slow_request_ns;
}

void NfsProbe::drain(const Readers& readers) {
    auto& shared = *skeleton_->bss;
    run_once(skeleton_->progs.survey);
    const auto half = std::atomic_ref(shared.epoch).fetch_add(1) % 2;
    std::atomic_ref(shared.parties_named) = 0;
    std::atomic_ref(shared.files_named) = 0;
    for (auto& count : shared.slow_reported) {
        std::atomic_ref(count).store(0, std::memory_order_relaxed);
    }
    std::uint64_t skipped = 0;
    for (const auto* program : tracepoint_programs(*skeleton_)) {
        skipped += skipped_runs(bpf_program__fd(program));
    }
    barrier_.wait();
    // Read later than the skips, so that a standby has had the time to make up for each.
    const std::uint64_t made_up = std::atomic_ref(shared.handled_by_standbys);
    missed_events_ = std::max(missed_events_, skipped - std::min(skipped, made_up));

    ring_buffer__consume(events_.get());
    for (const auto& event : std::exchange(received_, {})) {
        readers.event(event);
    }
    std::vector<rpc_row> connections;
    take_rows(shared.rpc_keys[half], shared.rpc_rows[half], [&](const rpc_row& row) { connections.push_back(row); });
    readers.connections(connections);
    take_rows(shared.nfs_keys[half], nfs_rows_.get() + std::size_t{half} * NFS_ROWS, readers.requests);
}

std::uint64_t NfsProbe::take_missed_events() {
    return missed_events_ - std::exchange(reported_missed_events_, missed_events_);
}

bool NfsProbe::take_local_io() {
    // The client keeps its mark on a server for a while after LOCALIO is turned off.
    return std::atomic_ref(skeleton_->bss->saw_local_io).exchange(0) != 0 &&
           try_read_file("/sys/module/nfs/parameters/localio_enabled") != "N\n";
}

rpc_socket NfsProbe::read_socket(const rpc_row& connection, ReadingThread thread) const {
    const auto place = static_cast<__u64>(thread);
    run_once(skeleton_->progs.read_socket, std::array<__u64, 3>{connection.transport, connection.transport_id, place});
    return skeleton_->bss->sockets[place];
}

}  // namespace inquest
