#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "bpf/handles.h"
#include "io/nfs/nfs_abi.h"
#include "io/remote/socket_sampler.h"
#include "owner/owner_names.h"

struct nfs_bpf;

namespace inquest {

// Which of the two the kernel has running, built in or as modules.
struct NfsSupport {
    bool rpc = false;
    bool nfs = false;

    static NfsSupport of_this_kernel();
    bool operator==(const NfsSupport&) const = default;
};

// nfs.bpf.c, loaded and attached.
class NfsProbe {
public:
    struct Readers {
        std::function<void(std::span<const char>)> event;
        std::function<void(std::span<const rpc_row>)> connections;
        std::function<void(const nfs_row&)> requests;
    };

    // An empty `cgroup` is the whole host.
    NfsProbe(bool has_nfs, const std::string& cgroup, std::int64_t slow_request_ns);
    ~NfsProbe();

    void report_requests_from(std::int64_t slow_request_ns);

    // Looks at the requests in flight, starts a new epoch, and hands over the old one in the order of `Readers`.
    void drain(const Readers& readers);

    rpc_socket read_socket(const rpc_row& connection, ReadingThread thread) const;

    OwnerNames& owner_names() { return owner_names_; }

    // What this kernel keeps the probe from doing.
    const std::vector<std::string>& limitations() const { return limitations_; }

    // Since the last call: how many starts and ends of requests the kernel did not show to the probe.
    std::uint64_t take_missed_events();

    // Since the last call: whether reads or writes went to a server on this host without RPC.
    bool take_local_io();

private:
    static void destroy(nfs_bpf* skeleton);

    Handle<nfs_bpf, destroy> skeleton_;
    MappedArray<nfs_row> nfs_rows_;
    std::vector<BpfLink> links_;
    OwnerNames owner_names_;
    Handle<ring_buffer, ring_buffer__free> events_;
    std::vector<std::vector<char>> received_;
    ProgramBarrier barrier_;
    std::vector<std::string> limitations_;
    std::uint64_t missed_events_ = 0;
    std::uint64_t reported_missed_events_ = 0;
};

}  // namespace inquest
