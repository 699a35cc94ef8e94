#include "io/capture/request_rows.h"

#include <algorithm>
#include <cmath>

#include "core/own_host.h"
#include "io/model/datasets.h"
#include "io/model/protocols.h"

namespace inquest {
namespace {

using RequestValues = std::array<std::uint64_t, io::value_count>;

// The keys end with the protocol and the connection, which NFS's own dataset lacks.
std::size_t row_with(Rows& rows, std::initializer_list<std::string_view> keys) {
    return rows.row(std::span(keys.begin(), rows.keys().size()));
}

void split_time(RequestValues& values, const Requests& requests, const ServerSplit* split) {
    const auto& counted = requests.counted;
    const std::uint64_t sent_ns = counted.total_ns - counted.unanswered_ns - counted.held_ns;
    const auto round_trip_ns = std::min(counted.round_trip_ns, sent_ns);
    values[io::split_ops] = requests.answered();
    values[io::queue_ns] = sent_ns - round_trip_ns;
    if (split == nullptr) {
        values[io::device_ns] = round_trip_ns;
        return;
    }
    const auto answered = static_cast<double>(requests.answered());
    const auto bytes = static_cast<double>(counted.wire_sent_bytes + counted.wire_received_bytes);
    const double network_ns =
        answered * split->network_part_ns(static_cast<double>(round_trip_ns) / answered, bytes / answered);
    values[io::network_ns] = std::min<std::uint64_t>(round_trip_ns, std::llround(network_ns));
    values[io::server_ns] = round_trip_ns - values[io::network_ns] + counted.held_ns;
}

}  // namespace

const OwnerName& nobody() {
    static const std::string name(kUnattributed);
    static const OwnerName owner{.user = name, .program = name, .job = name};
    return owner;
}

std::string_view folder_of(std::string_view file, std::string_view operation) {
    static constexpr auto kOnDirectory = std::to_array<std::string_view>(
        {"lookup", "create", "mkdir", "mknod", "symlink", "remove", "rmdir", "rename", "readdir", "open"});
    if (is_local_disk(file)) {
        return {};
    }
    const auto slash = file.rfind('/');
    if (slash == std::string_view::npos || std::ranges::count(kOnDirectory, operation) > 0) {
        return file;
    }
    return file.substr(0, slash == 0 || file.substr(0, slash) == io::kInExport ? slash + 1 : slash);
}

void add_requests(Frame& frame, std::string_view protocol, const Requests& requests, const ServerSplits& splits,
                  ServerHabits& habits) {
    const auto& counted = requests.counted;
    const auto ops = requests.ops;
    RequestValues values{ops, counted.bytes, requests.error.empty() ? 0 : ops, counted.retransmits, counted.total_ns};
    values[io::in_flight] = counted.in_flight;
    values[io::oldest_ns] = counted.oldest_ns;
    values[io::failed] = requests.has_failed ? ops : 0;
    values[io::file_bytes] = requests.operation == "read" ? requests.file_bytes : 0;
    const auto split = splits.find(requests.server);
    if (requests.answered() > 0 && is_local_disk(requests.server)) {
        split_time(values, requests, nullptr);
    } else if (requests.answered() > 0 && split != splits.end() && split->second.calls > 0) {
        split_time(values, requests, &split->second);
        habits.note(requests, {static_cast<double>(values[io::queue_ns]), static_cast<double>(values[io::network_ns]),
                               static_cast<double>(values[io::server_ns])});
    }
    const auto size = requests.size_shift == 0 ? "" : std::to_string(std::uint64_t{1} << (requests.size_shift % 64));
    const OwnerName& who = *requests.who;
    Rows& rows = frame.rows(protocol == io::kNfs ? io::nfs_requests() : io::requests());
    const auto row =
        row_with(rows, {who.user, who.uid, who.program, who.job, who.cgroup, requests.server, requests.mount,
                        requests.file, requests.operation, requests.error, folder_of(requests.file, requests.operation),
                        size, protocol, requests.own_connection});
    rows.add(row, values);
    rows.histogram(row).merge(requests.latency);
    if ((requests.file == kOverflow || who.user == kOverflow) && ops > 0) {
        frame.count_loss(io::source_of(protocol),
                         "requests are under (overflow): too many files or owners in one second", ops);
    }
}

void add_slow_request(Frame& frame, std::string_view protocol, const Requests& named, const SlowRequest& request) {
    const auto ended_us = (wall_ns() - monotonic_ns() + request.ended_ns) / 1000;
    const OwnerName& who = *named.who;
    Rows& rows = frame.rows(protocol == io::kNfs ? io::nfs_slowest() : io::slowest());
    rows.add(row_with(rows, {who.user, who.uid, who.program, who.job, who.cgroup, named.server, named.mount, named.file,
                             named.operation, std::to_string(ended_us), named.error,
                             folder_of(named.file, named.operation), protocol, ""}),
             std::array<std::uint64_t, 4>{1, request.total_ns, request.round_trip_ns, request.bytes});
}

}  // namespace inquest
