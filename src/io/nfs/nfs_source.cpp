#include "io/nfs/nfs_source.h"

#include <algorithm>
#include <cstring>

#include "base/log.h"
#include "base/text.h"
#include "io/capture/backing_files.h"
#include "io/capture/protocol.h"
#include "io/capture/request_rows.h"
#include "io/model/protocols.h"
#include "io/nfs/names.h"
#include "io/nfs/probe.h"
#include "io/remote/connections.h"
#include "io/remote/requesters.h"
#include "io/remote/requests.h"

namespace inquest {
namespace {

constexpr std::string_view kNoRpc = "the kernel has no RPC client (sunrpc) loaded";
constexpr std::string_view kLocalIo =
    "reads and writes for a server on this host bypassed RPC (LOCALIO) and were not counted; "
    "the module parameter nfs.localio_enabled=N turns that off";

// The probe, and all that is remembered from one of its epochs to the next.
class Capture {
public:
    Capture(NfsSupport support, const StorageConfig& config, const std::string& cgroup)
        : probe_(support.nfs, cgroup, config.slow_request_ns),
          connections_(
              [this](const rpc_row& row, ReadingThread thread) { return probe_.read_socket(row, thread); },
              [this](const rpc_row& row) { return servers_.name(row.server, row.network_namespace, row.program); },
              config),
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
                                  requests.push_back(requests_of(row));
                              } else if (row.in_flight_bytes > 0) {
                                  requesters_->add(requests_of(row));
                              }
                          }});
        BackingFiles::shared().hand_over(requests, frame.start);
        mark_failures(requests);
        const auto splits = connections_.judge(connections, habits_.assess(requests), frame);
        for (const auto& each : requests) {
            add_requests(frame, io::kNfs, each, splits, habits_);
            requesters_->add(each);
        }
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
            frame.count_loss(io::kNfs, "seconds in which " + limitation, tick.range.length());
        }
        if (const auto missed = probe_.take_missed_events()) {
            frame.count_loss(io::kNfs, "requests may be missing or have the wrong owner: the kernel skipped the probe",
                             missed);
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

    // Of a row or a slow request.
    Requests named(const auto& record, unsigned error) {
        auto subject = subjects_.find(record.subject);
        Requests requests{.who = subject.who ? &probe_.owner_names().name(*subject.who) : &nobody(),
                          .server = servers_.name(record.server, record.network_namespace),
                          .mount = std::move(subject.mount),
                          .file = std::move(subject.file),
                          .file_bytes = subject.file_bytes,
                          .error = nfs_error_name(error),
                          .address = address_text(record.server)};
        requests.operation =
            requests.server == kOverflow ? requests.server : operation_name(field_text(record.operation));
        return requests;
    }

    Requests requests_of(const nfs_row& row) {
        constexpr std::uint64_t kRecordMarkBytes = 4;
        auto requests = named(row, row.error);
        for (unsigned bucket = 0; bucket < std::size(row.latency); ++bucket) {
            if (row.latency[bucket] != 0) {
                requests.latency.add(NFS_FIRST_BUCKET + bucket, row.latency[bucket]);
            }
        }
        requests.ops = requests.latency.count();
        requests.size_shift = row.size_shift;
        requests.counted = {.bytes = row.bytes,
                            .total_ns = row.total_ns,
                            .round_trip_ns = row.round_trip_ns,
                            .unanswered = row.unanswered,
                            .unanswered_ns = row.unanswered_ns,
                            .held_ns = row.held_ns,
                            .wire_sent_bytes = row.wire_sent_bytes,
                            .wire_received_bytes = row.wire_received_bytes + kRecordMarkBytes * requests.ops,
                            .retransmits = row.retransmits,
                            .in_flight = row.in_flight,
                            .in_flight_bytes = row.in_flight_bytes,
                            .oldest_ns = row.oldest_ns};
        return requests;
    }

    void add_slowest(std::vector<nfs_slow_event> slow, Frame& frame) {
        std::sort(slow.begin(), slow.end(), [](const auto& a, const auto& b) { return a.total_ns > b.total_ns; });
        slow.resize(std::min(slow.size(), kSlowRequestsATick));
        for (const auto& request : slow) {
            add_slow_request(
                frame, io::kNfs, named(request, std::max(0, -request.status)),
                {static_cast<std::int64_t>(request.ended_ns), request.total_ns, request.round_trip_ns, request.bytes});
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
        tick.cover(io::kNfs,
                   capture_ && capture_->missed_local_io() ? kLocalIo : problem(support_.nfs, io::kNoNfsClient));
        tick.cover(io::kRpcSource, problem(support_.rpc, kNoRpc));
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
        return {
            {subject, Check::Status::limited, std::string(io::kNoNfsClient) + "; a running agent notices when it is"}};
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
