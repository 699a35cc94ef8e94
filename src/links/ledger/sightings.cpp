#include "links/ledger/sightings.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "links/ledger/gateways.h"
#include "traffic/model/datasets.h"

namespace inquest::ledger {
namespace {

const ServiceConfig* service_of(const Usage& usage, const Network& network) {
    const auto text_of = [&](std::string_view field) {
        return field == "user" ? usage.user : field == "uid" ? usage.uid : field == "job" ? usage.job : usage.program;
    };
    const auto found = std::find_if(network.services.begin(), network.services.end(),
                                    [&](const ServiceConfig& service) { return service.match.accepts(text_of); });
    return found == network.services.end() ? nullptr : &*found;
}

bool is_address(std::string_view text) {
    return !text.empty() && !text.starts_with('(');
}

// A hypervisor or a router also sees the packets of hosts that count for themselves.
bool only_passes_through(const Usage& usage, const Places& places, const Names& watched, const Network& network) {
    const auto owner = places.host_of(usage.local);
    return !owner.empty() && owner != usage.host && watched.contains(owner) &&
           network.sites.has(places.site(usage.local, {}));
}

void identify_ends(std::vector<Sighting>& sightings, const Places& places, const Names& watched) {
    std::unordered_set<std::string_view> peers;
    for (const auto& sighting : sightings) {
        peers.insert(sighting.usage.peer);
    }
    // A routed container or a bridged VM has an address that is not its host's, but that peers see all the same.
    std::unordered_map<std::string_view, std::string_view> host_of_guest;
    for (auto& sighting : sightings) {
        const Usage& usage = sighting.usage;
        sighting.address = usage.local;
        sighting.near_host = usage.host;
        if (!is_address(usage.local) || places.has(usage.host, usage.local)) {
            continue;
        }
        if (!peers.contains(usage.local)) {
            sighting.address = places.translated(usage.host, usage.local);
        } else if (auto& host = host_of_guest.try_emplace(usage.local, usage.host).first->second; host != usage.host) {
            host = {};
        }
    }
    for (auto& sighting : sightings) {
        const auto peer = sighting.usage.peer;
        const auto guest = host_of_guest.find(peer);
        const auto host = guest != host_of_guest.end() ? guest->second : places.host_of(peer);
        sighting.far = !is_address(peer) ? Far::dropped : host.empty() ? Far::stranger : Far::agent;
        sighting.far_host = sighting.far == Far::agent ? host : peer;
        sighting.far_watched = sighting.far == Far::agent && watched.contains(host);
    }
}

}  // namespace

const std::vector<std::string>& usage_keys() {
    static const std::vector<std::string> keys{"host", "user",       "uid",       "program", "job",
                                               "site", "local_site", "local",     "peer",    "protocol",
                                               "port", "opened",     "wire_peer", "dscp"};
    return keys;
}

Usage usage_of(const Rows& traffic, std::size_t row, const Network& network) {
    const auto key = [&](std::size_t column) { return traffic.key(row, column); };
    Usage usage{key(0), key(1), key(2), key(3),  key(4),  key(5),  key(6),
                key(7), key(8), key(9), key(10), key(11), key(13), traffic.values(row)};
    usage.service = service_of(usage, network);
    return usage;
}

Usage usage_at(const Rows& traffic, std::size_t row, const Places& places, const Network& network) {
    auto usage = usage_of(traffic, row, network);
    // The socket's own address may be one inside a tunnel too.
    const auto wire_peer = traffic.key(row, 12);
    usage.peer = wire_peer.empty() ? usage.peer : wire_peer;
    usage.site = places.site(usage.peer, usage.site);
    usage.local_site = places.own_site(usage.host, wire_peer.empty() ? usage.local : "", usage.local_site);
    return usage;
}

// A subscriber's row has no local address. Any other with a wire peer went into a tunnel.
bool is_multicast(const Rows& traffic, std::size_t row) {
    const auto local = traffic.key(row, 7);
    return is_group(local) || (is_group(traffic.key(row, 8)) && (local.empty() || traffic.key(row, 12).empty()));
}

std::vector<Sighting> sightings_of(const Rows& traffic, std::span<const std::uint32_t> order, const SitePair& pair,
                                   const Places& places, const Names& watched, const Network& network) {
    std::vector<Sighting> sightings;
    sightings.reserve(traffic.size());
    std::vector<Usage> ownerless;
    for (const auto row : order) {
        if (is_multicast(traffic, row)) {
            continue;
        }
        const auto usage = usage_at(traffic, row, places, network);
        if (usage.user == kUnattributed) {
            ownerless.push_back(usage);
        }
        if (is_inner_leg(usage, places) || only_passes_through(usage, places, watched, network)) {
            continue;
        }
        const auto& values = usage.values;
        if (usage.local_site == pair.from && usage.site == pair.to && values[traffic::sent_bytes] > 0) {
            sightings.push_back({usage, true, values[traffic::sent_bytes], values[traffic::sent_packets],
                                 values[traffic::retransmits]});
        }
        if (usage.local_site == pair.to && usage.site == pair.from && values[traffic::received_bytes] > 0) {
            sightings.push_back({usage, false, values[traffic::received_bytes], values[traffic::received_packets]});
        }
    }
    identify_ends(sightings, places, watched);
    see_through_nat(sightings, ownerless, places);
    see_through_tunnels(sightings, ownerless, pair, places, watched);
    return sightings;
}

}  // namespace inquest::ledger
