#include "io/nfs/probe.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "bpf/kernel.h"
#include "bpf/options.h"
#include "nfs.skel.h"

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

nfs_bpf* load_probe(bool has_nfs, bool whole_host) {
    const auto load = [&](bool follows_writers) {
        return load_skeleton<nfs_bpf>("NFS",
                                      [&](nfs_bpf& probe) {
                                          probe.rodata->has_nfs = has_nfs;
                                          probe.rodata->watches_whole_host = whole_host;
                                          bpf_program__set_autoload(probe.progs.begin_read, has_nfs);
                                          bpf_program__set_autoload(probe.progs.begin_write, has_nfs);
                                          bpf_program__set_autoload(probe.progs.dirty_by_write, follows_writers);
                                          bpf_program__set_autoload(probe.progs.dirty_by_mapping, follows_writers);
                                      })
            .release();
    };
    if (has_nfs) {
        try {
            return load(true);
        } catch (const Error& error) {
            // These two hook functions, which a kernel may have inlined or may refuse.
            log_debug(error.what());
        }
    }
    return load(false);
}

std::uint32_t run_once(const bpf_program* program, std::span<const __u64> arguments = {}) {
    bpf_test_run_opts run{.sz = SIZE_UP_TO(bpf_test_run_opts, retval)};
    run.ctx_in = arguments.empty() ? nullptr : arguments.data();
    run.ctx_size_in = arguments.size_bytes();
    if (const int status = bpf_prog_test_run_opts(bpf_program__fd(program), &run); status < 0) {
        throw bpf_error("read the RPC client's state", -status);
    }
    return run.retval;
}

// The last row takes what found no room, and has no key.
template <class Row, std::size_t count>
void take_rows(__u64 (&keys)[count], Row (&rows)[count], const auto& take) {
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
    : skeleton_(load_probe(has_nfs, cgroup.empty())), owner_names_(*skeleton_, cgroup) {
    report_requests_from(slow_request_ns);
    if (!cgroup.empty()) {
        const Fd directory = open_cgroup(cgroup);
        const __u32 first = 0;
        const int fd = directory.get();
        if (const int status = bpf_map_update_elem(bpf_map__fd(skeleton_->maps.watched_cgroup), &first, &fd, BPF_ANY);
            status < 0) {
            throw bpf_error("confine the NFS probe to " + cgroup, -status);
        }
    }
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
    if (has_nfs) {
        for (const auto* program : {programs.dirty_by_write, programs.dirty_by_mapping}) {
            BpfLink link(bpf_program__autoload(program) ? bpf_program__attach(program) : nullptr);
            if (!link) {
                limitation_ = "this kernel refuses fentry, so buffered writes have a user but may lack program and job";
            }
            links_.push_back(std::move(link));
        }
        links_.push_back(attach(programs.begin_read));
        links_.push_back(attach(programs.begin_write));
    }
    links_.push_back(attach(programs.begin_call));
    links_.push_back(attach(programs.end_call));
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
    if (run_once(skeleton_->progs.survey) == 0) {
        limitation_ = "the RPC client's list of calls was not found, so requests in flight are not seen";
    }
    const auto half = std::atomic_ref(shared.epoch).fetch_add(1) % 2;
    std::atomic_ref(shared.parties_named) = 0;
    std::atomic_ref(shared.files_named) = 0;
    for (auto& count : shared.slow_reported) {
        std::atomic_ref(count).store(0, std::memory_order_relaxed);
    }
    barrier_.wait();

    ring_buffer__consume(events_.get());
    for (const auto& event : std::exchange(received_, {})) {
        readers.event(event);
    }
    std::vector<rpc_row> connections;
    take_rows(shared.rpc_keys[half], shared.rpc_rows[half], [&](const rpc_row& row) { connections.push_back(row); });
    readers.connections(connections);
    take_rows(shared.nfs_keys[half], shared.nfs_rows[half], readers.requests);
}

rpc_socket NfsProbe::read_socket(const rpc_row& connection, Thread thread) const {
    const auto place = static_cast<__u64>(thread);
    run_once(skeleton_->progs.read_socket, std::array<__u64, 3>{connection.transport, connection.transport_id, place});
    return skeleton_->bss->sockets[place];
}

}  // namespace inquest
