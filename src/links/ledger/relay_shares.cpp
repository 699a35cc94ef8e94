#include "links/ledger/relay_shares.h"

#include <algorithm>

#include "base/apportion.h"

namespace inquest::ledger {
namespace {

// The two sides of a relay differ in their headers, by up to one part in so many.
constexpr std::uint64_t kPartsOfSlack = 10;

// It runs as whoever has logged in.
bool is_ssh_server(const Usage& usage) {
    return usage.program == "sshd" || usage.program == "sshd-session" || usage.program == "dropbear";
}

auto process_of(const Usage& usage) {
    return std::tie(usage.host, usage.user, usage.program, usage.job);
}

std::uint64_t less_or_zero(std::uint64_t amount, std::uint64_t less) {
    return amount - std::min(amount, less);
}

void narrow(std::vector<const Usage*>& usages, auto keeps) {
    if (std::ranges::any_of(usages, keeps)) {
        std::erase_if(usages, std::not_fn(keeps));
    }
}

std::vector<RelayClient> summed_by_owner(const std::vector<RelayClient>& clients) {
    std::map<std::array<std::string_view, 5>, RelayClient> sums;
    for (const auto& each : clients) {
        const auto [sum, is_new] = sums.try_emplace({each.host, each.user, each.uid, each.program, each.job}, each);
        if (!is_new) {
            sum->second.bytes += each.bytes;
            sum->second.sure_bytes += each.sure_bytes;
        }
    }
    std::vector<RelayClient> result;
    std::ranges::transform(sums, std::back_inserter(result), [](const auto& entry) { return entry.second; });
    return result;
}

}  // namespace

bool is_relay(const Usage& usage) {
    constexpr auto kPrograms = std::to_array<std::string_view>({"3proxy",
                                                                "apache2",
                                                                "apt-cacher-ng",
                                                                "caddy",
                                                                "danted",
                                                                "envoy",
                                                                "haproxy",
                                                                "httpd",
                                                                "microsocks",
                                                                "nginx",
                                                                "pgbouncer",
                                                                "privoxy",
                                                                "rinetd",
                                                                "socat",
                                                                "sockd",
                                                                "squid",
                                                                "stunnel",
                                                                "stunnel4",
                                                                "systemd-socket-proxyd",
                                                                "tinyproxy",
                                                                "traefik",
                                                                "traffic_server",
                                                                "varnishd"});
    if (usage.service != nullptr && usage.service->is_relay) {
        return *usage.service->is_relay;
    }
    return usage.has_owner() && (is_ssh_server(usage) || std::ranges::count(kPrograms, usage.program) > 0);
}

RelayShares::RelayShares(const Slice& slice, const Places& places, const Network& network) : places_(places) {
    Names relay_hosts;
    for (const Rows* rows : {&slice.relay_traffic, &slice.client_traffic}) {
        const bool of_relays = rows == &slice.relay_traffic;
        for (std::size_t row = 0; row < rows->size(); ++row) {
            const auto usage = usage_at(*rows, row, places, network);
            if (of_relays) {
                relay_hosts.emplace(usage.host);
            } else if (relay_hosts.contains(usage.host)) {
                continue;
            }
            if (usage.opened == "yes") {
                openers_[{usage.peer, usage.protocol, usage.port}].push_back(usage);
            } else if (of_relays && usage.opened == "no" && is_relay(usage)) {
                fronts_.push_back(usage);
            }
        }
    }
}

std::vector<const Usage*> RelayShares::clients_of(const Usage& front) const {
    std::vector<const Usage*> clients;
    const auto found = openers_.find({front.local, front.protocol, front.port});
    if (found == openers_.end()) {
        return clients;
    }
    const bool is_near = traffic::stays_on_host(front.site);
    const auto host = is_near ? front.host : places_.host_of(front.peer);
    for (const auto& usage : found->second) {
        // With NAT, a host's containers have its address.
        if (host.empty()
                ? usage.local == front.peer
                : usage.host == host && (usage.local == front.peer || !(is_near || places_.has(host, usage.local)))) {
            clients.push_back(&usage);
        }
    }
    if (is_ssh_server(front)) {
        narrow(clients, [&](const Usage* client) { return client->user == front.user; });
    }
    return clients;
}

void RelayShares::add_clients(std::vector<RelayClient>& found, const Usage& front, bool is_download) const {
    const auto front_bytes = front.values[is_download ? traffic::sent_bytes : traffic::received_bytes];
    const auto clients = clients_of(front);
    std::vector<std::uint64_t> amounts;
    std::uint64_t seen = 0;
    for (const Usage* client : clients) {
        seen += amounts.emplace_back(client->values[is_download ? traffic::received_bytes : traffic::sent_bytes]);
    }
    const auto known = seen >= front_bytes - front_bytes / kPartsOfSlack ? front_bytes : seen;
    const auto shares = clients.empty() ? amounts : apportion(known, amounts);
    for (std::size_t i = 0; i < clients.size(); ++i) {
        const Usage& client = *clients[i];
        const auto sure = is_relay(client) ? 0 : less_or_zero(std::min(known, seen), seen - amounts[i]);
        found.push_back({client.host, client.user, client.uid, client.program, client.job, shares[i], sure});
    }
    if (const auto rest = front_bytes - known; rest > 0 && is_ssh_server(front)) {
        found.push_back({front.host, front.user, front.uid, front.program, front.job, rest, rest});
    } else if (rest > 0) {
        const auto host = places_.host_of(front.peer);
        found.push_back({.host = host.empty() ? front.peer : host, .user = kUnwatched, .bytes = rest});
    }
}

std::vector<RelayClient> RelayShares::divide(const Sighting& relay, std::uint64_t link_bytes) const {
    std::vector<RelayClient> found;
    for (const auto& front : fronts_) {
        if (process_of(front) == process_of(relay.usage)) {
            add_clients(found, front, !relay.sent);
        }
    }
    auto clients = summed_by_owner(found);
    std::vector<std::uint64_t> amounts;
    std::uint64_t all = 0;
    for (const auto& client : clients) {
        all += amounts.emplace_back(client.bytes);
    }
    if (all == 0) {
        return {};
    }
    // What clients got beyond the link's bytes came from a cache or from elsewhere, and may have been anybody's.
    const bool covers = all >= link_bytes - link_bytes / kPartsOfSlack;
    const auto shares = covers ? apportion(link_bytes, amounts) : amounts;
    for (std::size_t i = 0; i < clients.size(); ++i) {
        const auto sure = covers ? less_or_zero(clients[i].sure_bytes, less_or_zero(all, link_bytes)) : 0;
        clients[i].bytes = shares[i];
        clients[i].sure_bytes = std::min(sure, shares[i]);
    }
    return clients;
}

}  // namespace inquest::ledger
