#include "io/libnfs/calls.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "io/model/errors.h"

namespace inquest {
namespace {

constexpr Seconds kIdleAfter = kHour;

// A call has a header with credentials, and a reply one with attributes.
constexpr std::uint64_t kMessageHeaderBytes = 128;

// The names are those of the kernel's client.
std::string procedure_name(unsigned operation) {
    static constexpr std::array kOfVersion3{"null",   "getattr", "setattr",  "lookup", "access",  "readlink",
                                            "read",   "write",   "create",   "mkdir",  "symlink", "mknod",
                                            "remove", "rmdir",   "rename",   "link",   "readdir", "readdir",
                                            "statfs", "fsinfo",  "pathconf", "commit"};
    static const std::map<unsigned, std::string_view> of_version_4{
        {3, "access"},        {4, "close"},        {5, "commit"},
        {6, "create"},        {9, "getattr"},      {12, "lock"},
        {14, "locku"},        {15, "lookup"},      {18, "open"},
        {20, "open_confirm"}, {24, "lookup"},      {25, "read"},
        {26, "readdir"},      {27, "readlink"},    {28, "remove"},
        {34, "setattr"},      {35, "setclientid"}, {36, "setclientid_confirm"},
        {38, "write"}};
    if (operation < kOfVersion3.size()) {
        return kOfVersion3.at(operation);
    }
    const auto found = of_version_4.find(operation - LIBNFS_VERSION_4);
    return std::string(found == of_version_4.end() ? "compound" : found->second);
}

// libnfs does not try again when a server says "later": the request fails.
std::string status_name(unsigned error) {
    static const std::map<unsigned, unsigned> as_errno{{63, ENAMETOOLONG}, {66, ENOTEMPTY}, {69, EDQUOT}, {70, ESTALE},
                                                       {71, EREMOTE},      {10001, 521},    {10004, 524}, {10006, 526},
                                                       {10008, EIO},       {10013, EIO}};
    const unsigned status = error < 128 ? error : error + LIBNFS_HIGH_STATUS_SHIFT;
    const auto found = as_errno.find(status);
    return io::error_name(found == as_errno.end() ? status : found->second);
}

}  // namespace

LibnfsCalls::LibnfsCalls(std::string protocol, LibnfsProbe& probe, const StorageConfig& config)
    : protocol_(std::move(protocol)),
      probe_(probe),
      files_(probe.state().file_keys),
      connection_numbers_(probe.state().connection_keys),
      connections_(protocol_, RPC_PROGRAM_NFS, config) {
    reconfigure(config);
}

void LibnfsCalls::reconfigure(const StorageConfig& config) {
    probe_.tally().report_requests_from(config.slow_request_ns);
    connections_.reconfigure(config);
}

void LibnfsCalls::take_event(std::span<const char> bytes) {
    libnfs_event event{};
    std::memcpy(&event, bytes.data(), sizeof event);
    const std::string_view message(bytes.data() + sizeof event, event.bytes);
    if (event.kind == LIBNFS_EVENT_CALL) {
        paths_.note_call(event.call, event.program == RPC_PROGRAM_MOUNT, message);
        return;
    }
    if (event.kind == LIBNFS_EVENT_REPLY) {
        paths_.note_reply(event.call, message);
        return;
    }
    auto ended = probe_.tally().in_flight();
    std::erase_if(ended, [&](const Tally::Slot& slot) {
        return slot.request.detail != event.client || slot.request.began_ns > event.ns;
    });
    std::ranges::sort(ended, {}, [](const Tally::Slot& slot) { return slot.request.began_ns; });
    ended.resize(event.kind == LIBNFS_EVENT_TIMED_OUT ? std::min<std::size_t>(1, ended.size()) : ended.size());
    for (const auto& slot : ended) {
        probe_.tally().settle(slot, event.kind, event.ns);
    }
}

void LibnfsCalls::name(Requests& requests, Tally::Key key, TcpConnections::Paths& used) {
    auto& state = probe_.state();
    const auto connection = key.place % LIBNFS_CONNECTIONS;
    const auto file = (key.place >> LIBNFS_FILE_SHIFT) % LIBNFS_FILES;
    requests.operation = procedure_name(key.operation);
    requests.error = status_name(key.error);
    if (file >= LIBNFS_FIRST_FILE) {
        files_.use(file);
        auto path = paths_.find(state.handles[file]);
        requests.mount = std::move(path.mount);
        requests.file = std::move(path.file);
    } else if (file != LIBNFS_NO_FILE) {
        requests.file = kOverflow;
    }
    const tcp_endpoint endpoint = state.connections[connection];
    if (!address_of(endpoint.server)) {
        requests.server = connection == 0 ? kOverflow : "";
        return;
    }
    connection_numbers_.use(connection);
    requests.connection = connection;
    requests.own_connection = "tcp/" + std::to_string(endpoint.source_port);
    requests.server = servers_.name(endpoint.server, endpoint.network_namespace);
    used.try_emplace(connection,
                     TcpConnections::Path{requests.server, endpoint, {endpoint}, &state.replies_end[connection]});
}

bool LibnfsCalls::collect(Tick& tick) {
    Frame& frame = tick.frame();
    Tally& tally = probe_.tally();
    std::ranges::for_each(tally.take_events(), [&](const auto& event) { take_event(event); });
    TcpConnections::Paths used;
    auto requests = tally.drain([&](Requests& each, Tally::Key key) { name(each, key, used); }, frame);
    for (auto& each : requests) {
        auto& counted = each.counted;
        counted.wire_sent_bytes = counted.wire_received_bytes = kMessageHeaderBytes * each.ops;
        (each.operation == "write" ? counted.wire_sent_bytes : counted.wire_received_bytes) += counted.bytes;
    }
    mark_failures(requests);
    const auto splits = connections_.judge(used, requests, habits_, frame);
    for (const auto& each : requests) {
        add_requests(frame, protocol_, each, splits, habits_);
    }
    habits_.finish_tick();
    files_.finish_tick();
    connection_numbers_.finish_tick();
    tally.finish_tick(tick);

    used_at_ = requests.empty() ? used_at_ : frame.start;
    probe_.time_sends(frame.start - used_at_ < kIdleAfter);
    return std::atomic_ref(probe_.state().not_understood).exchange(0) == 0;
}

}  // namespace inquest
