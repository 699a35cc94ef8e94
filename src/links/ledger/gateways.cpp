#include "links/ledger/gateways.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/apportion.h"
#include "traffic/model/datasets.h"

namespace inquest::ledger {
namespace {

bool is_known(std::string_view text) {
    return !text.empty() && !text.starts_with('(');
}

void take_off(Sighting& seen, std::uint64_t bytes) {
    const auto left = seen.bytes - std::min(seen.bytes, bytes);
    seen.packets = scaled(seen.packets, left, seen.bytes);
    seen.bytes = left;
}

void drop_empty(std::vector<Sighting>& sightings) {
    std::erase_if(sightings, [](const Sighting& seen) { return seen.bytes == 0; });
}

using Way = std::tuple<bool, std::string_view, std::string_view>;  // Direction, peer and protocol.
using SightingsByWay = std::map<Way, std::vector<Sighting*>>;

// `seen_inside` are the gateways whose inner side was recorded.
void mark_possible_repeats(const std::vector<Sighting>& sightings, const SightingsByWay& forwarded,
                           const std::set<std::string_view>& seen_inside) {
    for (const auto& seen : sightings) {
        const Usage& usage = seen.usage;
        const auto found = forwarded.find({seen.sent, usage.peer, usage.protocol});
        if (found == forwarded.end() || !usage.has_owner() || seen.far_watched || seen.near_host != usage.host) {
            continue;
        }
        auto left = seen.bytes;
        for (Sighting* gateway : found->second) {
            if (gateway->usage.host != usage.host && !seen_inside.contains(gateway->usage.host)) {
                const auto common = std::min(left, gateway->bytes - gateway->repeated_bytes);
                gateway->repeated_bytes += common;
                left -= common;
            }
        }
    }
}

}  // namespace

bool is_inner_leg(const Usage& usage, const Places& places) {
    return usage.user == kUnattributed && is_known(usage.local) && !places.is_in(usage.host, usage.local_site) &&
           places.is_in(usage.host, usage.site) && places.host_of(usage.peer) != usage.host;
}

void see_through_nat(std::vector<Sighting>& sightings, std::span<const Usage> ownerless, const Places& places) {
    SightingsByWay forwarded;
    for (auto& seen : sightings) {
        if (seen.usage.user == kUnattributed && seen.far != Far::dropped && places.has(seen.usage.host, seen.address)) {
            forwarded[{seen.sent, seen.usage.peer, seen.usage.protocol}].push_back(&seen);
        }
    }
    if (forwarded.empty()) {
        return;
    }

    // The gateway, a host behind it, and that host's peer.
    std::set<std::array<std::string_view, 3>> passed;
    std::set<std::string_view> seen_inside;
    for (const auto& leg : ownerless) {
        if (is_inner_leg(leg, places)) {
            passed.insert({leg.host, places.host_of(leg.peer), leg.local});
            seen_inside.insert(leg.host);
        }
    }
    // A server, the host that it took for its client, the protocol and the port, which is empty if it is unknown.
    std::set<std::array<std::string_view, 4>> served;
    std::set<std::string_view> without_peers;
    for (const auto& seen : sightings) {
        const Usage& usage = seen.usage;
        if (seen.far == Far::dropped) {
            without_peers.insert(usage.host);
        } else if (usage.opened != "yes" || !is_known(usage.port)) {
            served.insert({usage.host, seen.far_host, usage.protocol, is_known(usage.port) ? usage.port : ""});
        }
    }
    const auto was_taken_for = [&](const Sighting& seen, std::string_view gateway) {
        const Usage& usage = seen.usage;
        const auto has_served = [&](std::string_view client, std::string_view port) {
            return served.contains({seen.far_host, client, usage.protocol, port});
        };
        return seen.far_watched && usage.opened == "yes" && !without_peers.contains(seen.far_host) &&
               has_served(gateway, usage.port) && !has_served(usage.host, usage.port) && !has_served(usage.host, "");
    };

    // If neither the gateway's inner side nor the far end was seen, only equal amounts tell.
    std::map<Way, std::uint64_t> owned_bytes;
    for (const auto& seen : sightings) {
        if (seen.usage.opened == "yes" && !seen.far_watched) {
            owned_bytes[{seen.sent, seen.usage.peer, seen.usage.protocol}] += seen.bytes;
        }
    }
    std::set<const Sighting*> wholly_owned;
    for (const auto& [way, of_gateways] : forwarded) {
        for (const Sighting* each : of_gateways) {
            constexpr std::uint64_t kPartsOfSlack = 100;
            const auto [least, most] = std::minmax(each->bytes, owned_bytes[way]);
            if (most - least <= most / kPartsOfSlack) {
                wholly_owned.insert(each);
            }
        }
    }

    for (auto& seen : sightings) {
        const Usage& usage = seen.usage;
        const auto found = forwarded.find({seen.sent, usage.peer, usage.protocol});
        if (usage.user == kUnattributed || found == forwarded.end()) {
            continue;
        }
        const auto gateway = std::ranges::find_if(found->second, [&](const Sighting* each) {
            const auto host = each->usage.host;
            return host != usage.host && (wholly_owned.contains(each) ||
                                          passed.contains({host, usage.host, usage.peer}) || was_taken_for(seen, host));
        });
        if (gateway != found->second.end()) {
            Sighting& own = **gateway;
            take_off(own, seen.bytes);
            seen.near_host = own.usage.host;
            seen.address = own.address;
        }
    }
    mark_possible_repeats(sightings, forwarded, seen_inside);
    drop_empty(sightings);
}

void mark_hidden_at_both_ends(std::vector<Transfer>& transfers) {
    struct Ends {
        std::uint64_t clients_bytes = 0;
        std::uint64_t servers_bytes = 0;
        std::vector<Transfer*> of_servers;
    };
    std::map<std::pair<bool, std::string_view>, Ends> by_service;  // Whether the clients sent, and the port.
    for (auto& transfer : transfers) {
        const Sighting& seen = transfer.sender != nullptr ? *transfer.sender : *transfer.receiver;
        const Usage& usage = seen.usage;
        const bool is_alone = transfer.sender == nullptr || transfer.receiver == nullptr;
        if (!is_alone || seen.far == Far::dropped || seen.far_watched || usage.protocol != "tcp") {
            continue;
        }
        if (usage.opened == "yes") {
            by_service[{seen.sent, usage.port}].clients_bytes += transfer.bytes;
        } else if (usage.opened == "no") {
            Ends& ends = by_service[{!seen.sent, usage.port}];
            ends.servers_bytes += transfer.bytes;
            ends.of_servers.push_back(&transfer);
        }
    }
    for (const auto& [service, ends] : by_service) {
        constexpr std::uint64_t kPartsOfSlack = 10;
        const auto [least, most] = std::minmax(ends.clients_bytes, ends.servers_bytes);
        if (least > 0 && most - least <= most / kPartsOfSlack) {
            for (Transfer* transfer : ends.of_servers) {
                transfer->repeated_bytes = scaled(transfer->bytes, least, ends.servers_bytes);
            }
        }
    }
}

void see_through_tunnels(std::vector<Sighting>& sightings, std::span<const Usage> ownerless, const SitePair& pair,
                         const Places& places, const Names& watched) {
    // A gateway, and an address that it had on its inner or its outer side.
    std::set<std::array<std::string_view, 2>> inside;
    std::set<std::array<std::string_view, 2>> outside;
    for (const auto& leg : ownerless) {
        is_inner_leg(leg, places) ? inside.insert({leg.host, leg.local}) : outside.insert({leg.host, leg.peer});
    }
    // By gateway, and whether it sent them.
    std::map<std::pair<std::string_view, bool>, std::uint64_t> counted_elsewhere;
    for (const auto& leg : ownerless) {
        if (!is_inner_leg(leg, places) || outside.contains({leg.host, leg.local}) ||
            !(watched.contains(places.host_of(leg.local)) || watched.contains(places.host_of(leg.peer)))) {
            continue;
        }
        if (leg.site == pair.from && leg.local_site == pair.to) {
            counted_elsewhere[{leg.host, true}] += leg.values[traffic::received_bytes];
        } else if (leg.site == pair.to && leg.local_site == pair.from) {
            counted_elsewhere[{leg.host, false}] += leg.values[traffic::sent_bytes];
        }
    }
    for (const auto& [gateway, bytes] : counted_elsewhere) {
        std::vector<Sighting*> carriers;
        std::vector<std::uint64_t> sizes;
        for (auto& seen : sightings) {
            if (std::pair{seen.usage.host, seen.sent} == gateway && seen.usage.user == kUnattributed &&
                !inside.contains({seen.usage.host, seen.usage.peer})) {
                carriers.push_back(&seen);
                sizes.push_back(seen.bytes);
            }
        }
        if (!carriers.empty()) {
            const auto shares = apportion(bytes, sizes);
            for (std::size_t i = 0; i < carriers.size(); ++i) {
                take_off(*carriers[i], shares[i]);
            }
        }
    }
    drop_empty(sightings);
}

}  // namespace inquest::ledger
