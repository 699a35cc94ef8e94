#include "io/nfs/nfs_source.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/log.h"
#include "base/text.h"
#include "bpf/kernel.h"
#include "io/nfs/connections.h"
#include "io/nfs/datasets.h"
#include "io/nfs/names.h"
#include "io/nfs/probe.h"
#include "io/nfs/requesters.h"

namespace inquest {
namespace {

constexpr std::size_t kSlowRequestsATick = 64;
constexpr std::string_view kNoNfs = "the kernel has no NFS client loaded";
constexpr std::string_view kNoRpc = "the kernel has no RPC client (sunrpc) loaded";
constexpr std::string_view kLocalIo =
    "reads and writes for a server on this host bypassed RPC (LOCALIO) and were not counted; "
    "the module parameter nfs.localio_enabled=N turns that off";

// The root, as a DaemonSet passes it, is the whole host: kernel workers are in it too.
std::string confining_cgroup(const std::string& directory) {
    constexpr std::uint64_t kRootId = 1;
    return directory.empty() || cgroup_id(open_cgroup(directory)) == kRootId ? "" : directory;
}

std::string error_name(int status) {
    if (status >= 0) {
        return {};
    }
    const char* name = strerrorname_np(-status);
    return name != nullptr ? name : std::to_string(-status);
}

Requesters::Usage usage_of(const nfs_row& counted, std::uint64_t ops, bool is_write) {
    constexpr std::uint64_t kRecordMarkBytes = 4;
    Requesters::Usage usage{
        .sent = {.ended = static_cast<double>(counted.wire_sent_bytes)},
        .received = {.ended = static_cast<double>(counted.wire_received_bytes + kRecordMarkBytes * ops)},
        .calls = static_cast<double>(ops + counted.in_flight)};
    (is_write ? usage.sent : usage.received).in_flight = static_cast<double>(counted.in_flight_bytes);
    return usage;
}

// The probe, and all that is remembered from one of its epochs to the next.
class Capture {
public:
    Capture(NfsSupport support, const StorageConfig& config, const std::string& cgroup)
        : probe_(support.nfs, cgroup, config.slow_request_ns),
          connections_(probe_, config),
          requesters_(std::make_shared<Requesters>(!cgroup.empty())) {}

    void reconfigure(const StorageConfig& config) {
        probe_.report_requests_from(config.slow_request_ns);
        connections_.reconfigure(config);
    }

    void collect(Tick& tick) {
        Frame& frame = tick.frame();
        std::vector<nfs_slow_event> slow;
        ServerSplits splits;
        probe_.drain({.event = [&](std::span<const char> event) { take_event(event, slow); },
                      .connections = [&](std::span<const rpc_row> rows) { splits = connections_.judge(rows, frame); },
                      .requests = [&](const nfs_row& row) { add_requests(row, splits, frame); }});
        add_slowest(std::move(slow), frame);
        for (const auto& [server, split] : splits) {
            for (const auto port : split.ports) {
                requesters_->add_port(server, port);
            }
        }
        tick.steps.push_back({"charging NFS bytes to their requesters",
                              [requesters = requesters_](Tick& whole) { requesters->charge(whole.frame()); }});
        subjects_.finish_tick();
        probe_.owner_names().finish_tick(tick);
        for (const auto& limitation : probe_.limitations()) {
            frame.count_loss(nfs::kSource, "seconds in which " + limitation, tick.range.length());
        }
        if (const auto missed = probe_.take_missed_events()) {
            frame.count_loss(nfs::kSource,
                             "requests may be missing or have the wrong owner: the kernel skipped the probe", missed);
        }
    }

    bool missed_local_io() { return probe_.take_local_io(); }

private:
    void take_event(std::span<const char> event, std::vector<nfs_slow_event>& slow) {
        nfs_slow_event request{};
        std::memcpy(&request, event.data(), std::min(event.size(), sizeof request));
        if (request.kind == NFS_EVENT_SLOW) {
            slow.push_back(request);
        } else {
            subjects_.learn(event);
        }
    }

    const OwnerName& owner_of(const Subjects::Subject& subject) {
        static const std::string nobody(kUnattributed);
        static const OwnerName unattributed{.user = nobody, .program = nobody, .job = nobody};
        return subject.who ? probe_.owner_names().name(*subject.who) : unattributed;
    }

    void add_requests(const nfs_row& counted, const ServerSplits& splits, Frame& frame) {
        Histogram latency;
        for (unsigned bucket = 0; bucket < std::size(counted.latency); ++bucket) {
            if (counted.latency[bucket] != 0) {
                latency.add(NFS_FIRST_BUCKET + bucket, counted.latency[bucket]);
            }
        }
        const auto ops = latency.count();
        if (ops + counted.in_flight == 0) {
            return;
        }
        const auto subject = subjects_.find(counted.subject);
        const auto& who = owner_of(subject);
        const auto server = server_name(counted.server);
        const auto operation = server == kOverflow ? server : operation_name(field_text(counted.operation));

        std::array<std::uint64_t, io::value_count> values{ops, counted.bytes, counted.errors, counted.retransmits,
                                                          counted.total_ns};
        values[io::in_flight] = counted.in_flight;
        values[io::oldest_ns] = counted.oldest_ns;
        const auto split = splits.find(server);
        if (const auto answered = static_cast<double>(ops - counted.unanswered);
            answered > 0 && split != splits.end() && split->second.calls > 0) {
            const auto total_ns = counted.total_ns - counted.unanswered_ns;
            const auto round_trip_ns = std::min(counted.round_trip_ns, total_ns);
            const double network_ns =
                answered * split->second.network_part_ns(static_cast<double>(round_trip_ns) / answered);
            values[io::split_ops] = ops - counted.unanswered;
            values[io::queue_ns] = total_ns - round_trip_ns;
            values[io::network_ns] = std::min<std::uint64_t>(round_trip_ns, std::llround(network_ns));
            values[io::server_ns] = round_trip_ns - values[io::network_ns];
        }
        Rows& rows = frame.rows(nfs::requests());
        const auto row = rows.row(
            {who.user, who.uid, who.program, who.job, who.cgroup, server, subject.mount, subject.file, operation});
        rows.add(row, values);
        rows.histogram(row).merge(latency);
        if (subject.file == kOverflow && ops > 0) {
            frame.count_loss(nfs::kSource, "requests are under (overflow): too many files or owners in one second",
                             ops);
        }
        requesters_->add(server, who, usage_of(counted, ops, operation == "write"));
    }

    void add_slowest(std::vector<nfs_slow_event> slow, Frame& frame) {
        std::sort(slow.begin(), slow.end(), [](const auto& a, const auto& b) { return a.total_ns > b.total_ns; });
        slow.resize(std::min(slow.size(), kSlowRequestsATick));
        const auto boot_ns = wall_ns() - monotonic_ns();
        for (const auto& request : slow) {
            const auto subject = subjects_.find(request.subject);
            const auto& who = owner_of(subject);
            const auto ended_us = (boot_ns + static_cast<std::int64_t>(request.ended_ns)) / 1000;
            frame.rows(nfs::slow_requests())
                .add({who.user, who.uid, who.program, who.job, who.cgroup, server_name(request.server), subject.mount,
                      subject.file, operation_name(field_text(request.operation)), std::to_string(ended_us),
                      error_name(request.status)},
                     {1, request.total_ns, request.round_trip_ns, request.bytes});
        }
    }

    NfsProbe probe_;
    Connections connections_;
    Subjects subjects_;
    std::shared_ptr<Requesters> requesters_;  // The step may outlive this capture.
};

class NfsSource : public ReloadableSource {
public:
    NfsSource(const StorageConfig& config, std::string cgroup) : config_(config), cgroup_(std::move(cgroup)) {
        follow_modules();
    }

    Change prepare(const Config& config) override {
        return [this, storage = config.get<StorageConfig>()] {
            config_ = storage;
            if (capture_) {
                capture_->reconfigure(storage);
            }
        };
    }

    void collect(Tick& tick) override {
        if (capture_) {
            capture_->collect(tick);
        }
        const NfsSupport before = support_;
        if (!tick.last) {
            follow_modules();
        }
        // What happens while a probe loads is lost, and that reaches into the next tick.
        const bool was_loading = std::exchange(is_loading_, support_ != before);
        const auto problem = [&](bool is_there, std::string_view absence) {
            return !is_there ? absence : is_loading_ || was_loading ? "tracing was being set up" : std::string_view{};
        };
        tick.cover(nfs::kSource, capture_ && capture_->missed_local_io() ? kLocalIo : problem(support_.nfs, kNoNfs));
        tick.cover(nfs::kRpcSource, problem(support_.rpc, kNoRpc));
    }

private:
    // An attached probe holds its modules in place, so they only ever come.
    void follow_modules() {
        const auto found = support_.nfs ? support_ : NfsSupport::of_this_kernel();
        if (found != support_) {
            capture_.reset();
            support_ = found;
            if (found.rpc) {
                capture_.emplace(found, config_, cgroup_);
                log_info(found.nfs ? "watching NFS and RPC" : "watching RPC");
            }
        }
    }

    StorageConfig config_;
    std::string cgroup_;
    NfsSupport support_;
    bool is_loading_ = false;
    std::optional<Capture> capture_;
};

}  // namespace

std::unique_ptr<ReloadableSource> make_nfs_source(const StorageConfig& config, const std::string& cgroup) {
    return std::make_unique<NfsSource>(config, confining_cgroup(cgroup));
}

Checks check_nfs(const std::string& cgroup) {
    const std::string subject = "NFS and RPC";
    if (!NfsSupport::of_this_kernel().nfs) {
        return {{subject, Check::Status::limited, std::string(kNoNfs) + "; a running agent notices when it is"}};
    }
    try {
        const NfsProbe probe(true, confining_cgroup(cgroup), INT64_MAX);
        Checks checks;
        for (const auto& limitation : probe.limitations()) {
            checks.push_back({subject, Check::Status::limited, limitation});
        }
        if (checks.empty()) {
            checks.push_back({subject, Check::Status::ok, "requests are timed, with their owners and files"});
        }
        return checks;
    } catch (const Error& error) {
        return {{subject, Check::Status::failed, error.what(), error.advice()}};
    }
}

}  // namespace inquest
