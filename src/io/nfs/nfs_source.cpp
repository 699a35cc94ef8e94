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
#include "io/nfs/requests.h"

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
          connections_(probe_, servers_, config),
          requesters_(std::make_shared<Requesters>(!cgroup.empty())) {}

    void reconfigure(const StorageConfig& config) {
        probe_.report_requests_from(config.slow_request_ns);
        connections_.reconfigure(config);
    }

    void collect(Tick& tick) {
        Frame& frame = tick.frame();
        std::vector<nfs_slow_event> slow;
        std::vector<rpc_row> connections;
        std::vector<Requests> requests;
        probe_.drain({.event = [&](std::span<const char> event) { take_event(event, slow); },
                      .connections =
                          [&](std::span<const rpc_row> rows) {
                              connections.assign(rows.begin(), rows.end());
                              servers_.learn(rows);
                          },
                      .requests =
                          [&](const nfs_row& row) {
                              if (row.total_ns + row.in_flight > 0) {
                                  requests.emplace_back(row, subjects_, servers_);
                              }
                          }});
        mark_failures(requests);
        const auto splits = connections_.judge(connections, habits_.assess(requests), frame);
        std::ranges::for_each(requests, [&](const Requests& each) { add_requests(each, splits, frame); });
        habits_.finish_tick();
        add_slowest(std::move(slow), frame);
        for (const auto& row : connections) {
            if (row.program == RPC_PROGRAM_NFS) {
                requesters_->add_port(address_text(row.server), port_of(row.server));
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

    void add_requests(const Requests& requests, const ServerSplits& splits, Frame& frame) {
        const auto& [counted, latency, ops, subject, server, operation, error, has_failed] = requests;
        const auto& who = owner_of(subject);
        std::array<std::uint64_t, io::value_count> values{ops, counted.bytes, error.empty() ? 0 : ops,
                                                          counted.retransmits, counted.total_ns};
        values[io::in_flight] = counted.in_flight;
        values[io::oldest_ns] = counted.oldest_ns;
        values[io::failed] = has_failed ? ops : 0;
        const auto split = splits.find(server);
        if (const auto answered = static_cast<double>(requests.answered());
            answered > 0 && split != splits.end() && split->second.calls > 0) {
            const std::uint64_t sent_ns = counted.total_ns - counted.unanswered_ns - counted.held_ns;
            const auto round_trip_ns = std::min<std::uint64_t>(counted.round_trip_ns, sent_ns);
            const auto bytes = static_cast<double>(counted.wire_sent_bytes + counted.wire_received_bytes);
            const double network_ns = answered * split->second.network_part_ns(
                                                     static_cast<double>(round_trip_ns) / answered, bytes / answered);
            values[io::split_ops] = requests.answered();
            values[io::queue_ns] = sent_ns - round_trip_ns;
            values[io::network_ns] = std::min<std::uint64_t>(round_trip_ns, std::llround(network_ns));
            values[io::server_ns] = round_trip_ns - values[io::network_ns] + counted.held_ns;
            habits_.note(requests,
                         {static_cast<double>(values[io::queue_ns]), static_cast<double>(values[io::network_ns]),
                          static_cast<double>(values[io::server_ns])});
        }
        const auto size = counted.size_shift == 0 ? "" : std::to_string(std::uint64_t{1} << (counted.size_shift % 64));
        Rows& rows = frame.rows(nfs::requests());
        const auto row = rows.row({who.user, who.uid, who.program, who.job, who.cgroup, server, subject.mount,
                                   subject.file, operation, error, folder_of(subject.file, operation), size});
        rows.add(row, values);
        rows.histogram(row).merge(latency);
        if (subject.file == kOverflow && ops > 0) {
            frame.count_loss(nfs::kSource, "requests are under (overflow): too many files or owners in one second",
                             ops);
        }
        // A request that waits to try again has nothing on the wire.
        if (ops > 0 || error.empty()) {
            requesters_->add(address_text(counted.server), who, usage_of(counted, ops, operation == "write"));
        }
    }

    void add_slowest(std::vector<nfs_slow_event> slow, Frame& frame) {
        std::sort(slow.begin(), slow.end(), [](const auto& a, const auto& b) { return a.total_ns > b.total_ns; });
        slow.resize(std::min(slow.size(), kSlowRequestsATick));
        const auto boot_ns = wall_ns() - monotonic_ns();
        for (const auto& request : slow) {
            const auto subject = subjects_.find(request.subject);
            const auto& who = owner_of(subject);
            const auto ended_us = (boot_ns + static_cast<std::int64_t>(request.ended_ns)) / 1000;
            const auto operation = operation_name(field_text(request.operation));
            frame.rows(nfs::slow_requests())
                .add({who.user, who.uid, who.program, who.job, who.cgroup,
                      servers_.name(request.server, request.network_namespace), subject.mount, subject.file, operation,
                      std::to_string(ended_us), error_name(std::max(0, -request.status)),
                      folder_of(subject.file, operation)},
                     {1, request.total_ns, request.round_trip_ns, request.bytes});
        }
    }

    NfsProbe probe_;
    ServerNames servers_;
    Connections connections_;
    ServerHabits habits_;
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
