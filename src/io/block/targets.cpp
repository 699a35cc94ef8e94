#include "io/block/targets.h"

#include <algorithm>

namespace inquest {
namespace {

constexpr Seconds kLookAgainAfter = kMinute;

// The headers of a command and of its answer are about this long in both protocols.
constexpr std::uint64_t kHeaderBytes = 64;

bool leads_to(const tcp_endpoint& endpoint, const Portal& portal) {
    return address_of(endpoint.server) == portal.address && port_of(endpoint.server) == portal.port;
}

}  // namespace

Targets::Targets(const std::string& protocol, const StorageConfig& config, bool is_confined)
    : connections_(protocol, RPC_PROGRAM_OF_DISKS, config), is_confined_(is_confined) {}

std::uint64_t Targets::use(const BlockDevice& device) {
    Target& target = targets_.try_emplace(device.server, Target{.number = targets_.size() + 1, .path = {device.server}})
                         .first->second;
    target.portals = device.portals;
    target.is_used = true;
    return target.number;
}

void Targets::find_sockets(Seconds now) {
    std::optional<std::vector<tcp_endpoint>> all;
    for (auto& [name, target] : targets_) {
        auto& sockets = target.path.sockets;
        const auto is_connected = [&](const tcp_endpoint& each) {
            return connections_.sockets().read(each, ReadingThread::ticking).state.is_tcp != 0;
        };
        if (!target.is_used || (!sockets.empty() && std::abs(now - target.looked_at) < kLookAgainAfter &&
                                std::ranges::all_of(sockets, is_connected))) {
            continue;
        }
        if (!all) {
            all = connections_.sockets().of_kernel();
            std::ranges::sort(*all, {}, &tcp_endpoint::source_port);
        }
        sockets.clear();
        for (const auto& portal : target.portals) {
            std::ranges::copy_if(*all, std::back_inserter(sockets),
                                 [&](const tcp_endpoint& each) { return leads_to(each, portal); });
        }
        target.path.first = sockets.empty() ? target.path.first : sockets.front();
        target.looked_at = now;
    }
}

ServerSplits Targets::judge(std::span<Requests> requests, const ServerHabits& habits, Tick& tick) {
    find_sockets(tick.range.until);
    TcpConnections::Paths paths;
    for (auto& [name, target] : targets_) {
        // One whose socket was never found is reached in another way, such as RDMA, and cannot be split.
        if (std::exchange(target.is_used, false) && target.path.first.socket != 0) {
            paths[target.number] = target.path;
        }
    }
    for (auto& each : requests) {
        if (each.connection == 0) {
            continue;
        }
        auto& counted = each.counted;
        counted.wire_sent_bytes = counted.wire_received_bytes = kHeaderBytes * each.ops;
        (each.operation == "write" ? counted.wire_sent_bytes : counted.wire_received_bytes) += counted.bytes;
        for (const auto& portal : targets_.at(each.server).portals) {
            each.address = portal.address.text();
            auto& requesters = requesters_[portal.port];
            requesters = requesters ? requesters : std::make_shared<Requesters>(is_confined_);
            requesters->add_port(each.address, portal.port);
            requesters->add(each);
        }
    }
    tick.steps.push_back({"charging remote disks' bytes to their requesters", [all = requesters_](Tick& whole) {
                              std::ranges::for_each(all,
                                                    [&](const auto& entry) { entry.second->charge(whole.frame()); });
                          }});
    return connections_.judge(paths, requests, habits, tick.frame());
}

}  // namespace inquest
