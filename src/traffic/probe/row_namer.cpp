#include "traffic/probe/row_namer.h"

#include <netinet/in.h>

#include <algorithm>
#include <bit>

#include "base/apportion.h"
#include "traffic/model/dscp.h"
#include "traffic/model/protocols.h"
#include "traffic/model/timing.h"
#include "traffic/probe/balance.h"

namespace inquest {
namespace {

// To within 3% or 8 microseconds, which takes less room in a store.
std::uint64_t coarse(std::uint64_t value) {
    const auto step = std::max<std::uint64_t>(std::bit_floor(value) / 16, 16);
    return value == 0 ? 0 : std::max(step, (value + step / 2) / step * step);
}

// That of mere acknowledgements is not worth its room.
std::uint64_t peak_of(const traffic_counts& counts, direction way) {
    constexpr std::int64_t kAcknowledgementBytes = 100;
    const bool acknowledges = counts.bytes[way] <= kAcknowledgementBytes * counts.packets[way] &&
                              counts.bytes[way] < counts.bytes[way == SENT ? RECEIVED : SENT] / 2;
    return acknowledges ? 0 : traffic::peak_level(counts.windows[way].most_bytes);
}

// Negative counts wrap around, and so still sum correctly with the positive ones of their row.
Relays::Values values_of(const traffic_counts& counts) {
    // Less than these is the jitter of hosts, and the few round trips of a short transfer.
    constexpr std::uint32_t kLeastQueueUs = 2000;
    constexpr std::uint32_t kWaitingStepMs = 50;
    const bool has_queued = counts.queue_us >= std::max(kLeastQueueUs, counts.least_rtt_us / 5);
    const auto wrapped = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
    return {wrapped(counts.bytes[SENT]),
            wrapped(counts.bytes[RECEIVED]),
            wrapped(counts.packets[SENT]),
            wrapped(counts.packets[RECEIVED]),
            wrapped(counts.dropped_bytes),
            wrapped(counts.retransmits),
            peak_of(counts, SENT),
            peak_of(counts, RECEIVED),
            coarse(counts.least_rtt_us),
            counts.least_rtt_us > 0 ? 1U : 0U,
            has_queued ? coarse(counts.queue_us) : 0,
            std::uint64_t{counts.waiting_us} / 1000 / kWaitingStepMs * kWaitingStepMs,
            counts.missed_packets};
}

void add_counts(traffic_counts& sum, const traffic_counts& more) {
    for (const int way : {SENT, RECEIVED}) {
        sum.bytes[way] += more.bytes[way];
        sum.packets[way] += more.packets[way];
    }
}

// A sum stays negative when a packet was counted in one second and dropped in the next.
void clear_negative(Rows& rows) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
        for (auto& value : rows.values(row)) {
            value = static_cast<std::int64_t>(value) < 0 ? 0 : value;
        }
    }
}

}  // namespace

RowNamer::RowNamer(Frame& frame, const DeviceWatcher::View& view, const std::vector<std::string>& site_names,
                   OwnerNames& owners, const Tunnels& tunnels, const Guests& guests)
    : owned_(frame.rows(traffic::dataset())),
      interfaces_(frame.rows(interfaces::dataset())),
      rest_{Rows(traffic::dataset(), Balance::uplink_keys())},
      view_(view),
      site_names_(site_names),
      owners_(owners),
      tunnels_(tunnels),
      guests_(guests) {}

void RowNamer::add(const traffic_key& key, const traffic_counts& counts) {
    if (key.owner.program == PROGRAM_UPLINK) {
        add_uplink(key, counts);
    } else if (key.owner.program == PROGRAM_TUNNEL) {
        add_to_vpn(key, counts);
    } else if (key.owner.program != PROGRAM_TAP || view_.tap_holders.contains(static_cast<int>(key.owner.cgroup))) {
        add_owned(key, counts);
    }
}

RowNamer::Rest RowNamer::finish() && {
    claim_for_no_owner();
    add_subscribers();
    clear_negative(owned_);
    clear_negative(interfaces_);
    clear_negative(rest_.uplinks);
    return std::move(rest_);
}

std::string_view RowNamer::site_name(std::uint16_t id) const {
    if (id >= SITE_FIRST_CONFIGURED) {
        return site_names_.at(id - SITE_FIRST_CONFIGURED);
    }
    return id == SITE_LOOPBACK ? traffic::kLoopbackSite : id == SITE_ON_HOST ? traffic::kOnHostSite : traffic::kNoSite;
}

std::array<RowNamer::Id, 5> RowNamer::owner_ids(const owner& who) {
    const auto intern = [&](const OwnerName& name) {
        return std::array{owned_.intern(traffic::user, name.user), owned_.intern(traffic::uid, name.uid),
                          owned_.intern(traffic::program, name.program), owned_.intern(traffic::job, name.job),
                          owned_.intern(traffic::cgroup, name.cgroup)};
    };
    if (who.program == PROGRAM_TAP) {
        const TapHolder& holder = view_.tap_holders.at(static_cast<int>(who.cgroup));
        return intern(owners_.identify_process(holder.uid, holder.program, holder.cgroup));
    }
    return intern(owners_.name(who));
}

std::optional<Relays::Daemon> RowNamer::vpn_on(int device) {
    const auto [known, is_new] = vpns_.try_emplace(device);
    if (const auto holder = view_.tap_holders.find(device); is_new && holder != view_.tap_holders.end()) {
        const auto name = owners_.identify_process(holder->second.uid, holder->second.program, holder->second.cgroup);
        known->second = {name.uid, name.program, name.job};
    }
    return known->second;
}

RowNamer::End RowNamer::peer_end(const Address& peer, traffic::Key column) {
    return {owned_.intern(column, peer.text()), owned_.intern(traffic::site, view_.topology.site_of_peer(peer))};
}

void RowNamer::add_owned(const traffic_key& key, const traffic_counts& counts) {
    const flow& path = key.flow;
    End local{};
    End peer{};
    if (path.detail >= DETAIL_NO_PEER) {
        local = {owned_.intern(traffic::local, kOverflow),
                 owned_.intern(traffic::local_site, view_.topology.own_site())};
        peer = {owned_.intern(traffic::peer, kOverflow), owned_.intern(traffic::site, site_name(path.site))};
    } else {
        peer = peer_memo_.get(path.peer, [&] { return peer_end(address_of(path.peer), traffic::peer); });
        local = local_memo_.get(path.local, [&] {
            const auto address = address_of(path.local);
            return End{owned_.intern(traffic::local, address.text()),
                       owned_.intern(traffic::local_site, view_.topology.site_of_local(address))};
        });
    }
    const auto& who = owner_memo_.get(key.owner, [&] { return owner_ids(key.owner); });
    const auto [protocol, opened] = protocol_memo_.get({path.protocol, path.role}, [&] {
        return std::array{owned_.intern(traffic::protocol, traffic::protocol_name(path.protocol)),
                          owned_.intern(traffic::opened, path.role == ROLE_OPENER   ? "yes"
                                                         : path.role == ROLE_SERVER ? "no"
                                                                                    : "")};
    });

    std::array<char, 8> digits;
    std::string_view port = path.detail == DETAIL_FULL ? "" : kOverflow;
    if (path.port != 0) {
        port = {digits.data(), std::to_chars(digits.begin(), digits.end(), path.port).ptr};
    }
    Ids ids{who[0],
            who[1],
            who[2],
            who[3],
            who[4],
            peer.site,
            local.site,
            local.address,
            peer.address,
            protocol,
            owned_.intern(traffic::port, port),
            opened,
            owned_.intern(traffic::wire_peer, path.detail >= DETAIL_NO_PEER ? kOverflow : ""),
            owned_.intern(traffic::dscp, path.detail >= DETAIL_NO_PEER ? kOverflow : traffic::dscp_name(path.dscp))};
    if (path.detail >= DETAIL_NO_PEER) {
        owned_.add(owned_.row_of_ids(ids), values_of(counts));
    } else if (const auto group = address_of(path.local); group.is_multicast() && path.role == ROLE_SERVER) {
        const auto source = address_of(path.peer);
        ids[traffic::local] = owned_.intern(traffic::local, "");
        ids[traffic::local_site] = owned_.intern(traffic::local_site, view_.topology.own_site());
        ids[traffic::peer] = owned_.intern(traffic::peer, group.text());
        ids[traffic::wire_peer] = owned_.intern(traffic::wire_peer, source.text());
        Relays::add_values(subscribers_[ids], values_of(counts));
    } else {
        add_by_its_way(ids, path, counts);
    }
}

void RowNamer::add_by_its_way(Ids ids, const flow& path, traffic_counts counts) {
    const auto set_site = [&](std::string_view site) { ids[traffic::site] = owned_.intern(traffic::site, site); };
    const auto set_wire_peer = [&](const Address& address) {
        if (address != address_of(path.peer)) {
            const auto end = wire_memo_.get(address, [&] { return peer_end(address, traffic::wire_peer); });
            ids[traffic::wire_peer] = end.address;
            ids[traffic::site] = end.site;
        }
    };
    const auto claim = [&](const std::optional<Relays::Daemon>& vpn) {
        auto& made = rest_.relayed.emplace_back(Relays::Claim{.values = values_of(counts), .vpn = vpn});
        for (std::size_t column = 0; column < ids.size(); ++column) {
            made.keys[column] = owned_.text(column, ids[column]);
        }
    };
    const auto peer = outer_peer(path);
    set_wire_peer(peer);
    const bool is_encrypted = (path.traits & TRAIT_IPSEC) != 0;
    const Tunnel* tunnel = is_encrypted ? nullptr : tunnels_.find(address_of(path.local), peer, path.protocol);
    if ((path.traits & TRAIT_RELAYED) != 0) {
        claim(std::nullopt);
        return;
    }
    if (tunnel == nullptr && !is_encrypted) {
        if (guests_.stays_inside(address_of(path.local), peer) &&
            owned_.text(traffic::site, ids[traffic::site]) != traffic::kLoopbackSite) {
            set_site(traffic::kOnHostSite);
        }
    } else {
        // The address inside a tunnel says nothing of where this host is.
        ids[traffic::local_site] = owned_.intern(traffic::local_site, view_.topology.own_site());
    }
    if (tunnel != nullptr && tunnel->far_end) {
        ids[traffic::wire_peer] = owned_.intern(traffic::wire_peer, "");
        set_site(view_.topology.site_of_peer(*tunnel->far_end));
        set_wire_peer(*tunnel->far_end);
        counts = tunnel->on_wire(counts);
    } else if (tunnel != nullptr) {
        if (const auto vpn = vpn_on(tunnel->device)) {
            set_site(view_.topology.configured_site(peer));
            add_counts(vpn_surplus_[{tunnel->device, peer, path.protocol}].owned, counts);
            claim(vpn);
            return;
        }
        set_site(traffic::kOnHostSite);
        rest_.untraced_bytes += std::max<std::int64_t>(counts.bytes[SENT] + counts.bytes[RECEIVED], 0);
    }
    const auto row = owned_.row_of_ids(ids);
    owned_.add(row, values_of(counts));
    if (path.traits == TRAIT_GUEST) {
        rest_.rows_of_guests.push_back(row);
    }
}

// Of each source, group and port, the subscriber that got the most has what crossed the uplink. The rest are copies.
void RowNamer::add_subscribers() {
    std::vector<std::pair<const Ids*, Relays::Values>> rows;
    rows.reserve(subscribers_.size());
    for (const auto& [ids, values] : subscribers_) {
        rows.emplace_back(&ids, values);
    }
    std::ranges::stable_sort(rows, std::greater{}, [](const auto& row) { return row.second[traffic::received_bytes]; });
    std::set<std::array<Id, 3>> served;
    for (auto& [found, copies] : rows) {
        auto ids = *found;
        const auto text = [&](traffic::Key column) { return std::string(owned_.text(column, ids[column])); };
        if (served.insert({ids[traffic::wire_peer], ids[traffic::peer], ids[traffic::port]}).second) {
            auto& left = multicast_on_uplinks_[{text(traffic::wire_peer), text(traffic::peer)}];
            // One process may have several sockets for a group.
            auto crossed = copies;
            const auto bytes = std::min(copies[traffic::received_bytes], left);
            crossed[traffic::received_packets] =
                scaled(copies[traffic::received_packets], bytes, copies[traffic::received_bytes]);
            crossed[traffic::received_bytes] = bytes;
            if (bytes > 0) {
                owned_.add(owned_.row_of_ids(ids), crossed);
                left -= bytes;
                std::ranges::transform(copies, crossed, copies.begin(), std::minus{});
            }
        }
        if (!traffic::stays_on_host(text(traffic::site))) {
            ids[traffic::site] = owned_.intern(traffic::site, traffic::kOnHostSite);
        }
        if (copies != Relays::Values{}) {
            owned_.add(owned_.row_of_ids(ids), copies);
        }
    }
}

void RowNamer::add_to_vpn(const traffic_key& key, const traffic_counts& counts) {
    const int device = static_cast<int>(key.owner.cgroup);
    if (key.flow.detail == DETAIL_FULL && vpn_on(device)) {
        add_counts(vpn_surplus_[{device, address_of(key.flow.peer), key.flow.protocol}].on_device, counts);
    }
}

// What the host only forwards through a VPN must not pass for the bytes of the VPN's local users.
void RowNamer::claim_for_no_owner() {
    for (const auto& [way, seen] : vpn_surplus_) {
        const auto& [device, peer, protocol] = way;
        traffic_counts surplus{};
        for (const int direction : {SENT, RECEIVED}) {
            // Less than this is a packet that passed its two hooks in different seconds.
            if (seen.on_device.bytes[direction] > seen.owned.bytes[direction] + seen.owned.bytes[direction] / 50) {
                surplus.bytes[direction] = seen.on_device.bytes[direction] - seen.owned.bytes[direction];
                surplus.packets[direction] =
                    std::max<std::int64_t>(seen.on_device.packets[direction] - seen.owned.packets[direction], 0);
            }
        }
        if (surplus.bytes[SENT] + surplus.bytes[RECEIVED] > 0) {
            auto& claim =
                rest_.relayed.emplace_back(Relays::Claim{.values = values_of(surplus), .vpn = vpn_on(device)});
            claim.keys[traffic::user] = claim.keys[traffic::program] = claim.keys[traffic::job] = kUnattributed;
            claim.keys[traffic::site] = view_.topology.configured_site(peer);
            claim.keys[traffic::peer] = peer.text();
            claim.keys[traffic::protocol] = traffic::protocol_name(protocol);
        }
    }
}

void RowNamer::add_uplink(const traffic_key& key, const traffic_counts& counts) {
    const flow& path = key.flow;
    const auto peer = outer_peer(path);
    const auto local = address_of(path.local);
    // A macvlan hands its neighbour a packet by way of the uplink's receive path.
    if (path.detail == DETAIL_FULL && guests_.only_passed_uplink(local, peer)) {
        return;
    }
    const auto values = values_of(counts);
    const auto name = view_.uplink_names.find(static_cast<int>(key.owner.cgroup));
    interfaces_.add(interfaces_.row({name != view_.uplink_names.end() ? printable(name->second) : ""}),
                    std::span(values).first(interfaces::missed_packets));
    if (local.is_multicast() && counts.bytes[RECEIVED] > 0) {
        multicast_on_uplinks_[{peer.text(), local.text()}] += counts.bytes[RECEIVED];
    }

    const Topology& topology = view_.topology;
    Rows& uplinks = rest_.uplinks;
    uplinks.add(
        path.detail != DETAIL_FULL
            ? uplinks.row({site_name(path.site), topology.own_site(), kOverflow, kOverflow, kOverflow})
            : uplinks.row({topology.site_of_peer(peer), topology.site_of_local(local), local.text(), peer.text(),
                           traffic::protocol_name(path.port != 0 ? path.wire_protocol : path.protocol)}),
        values);
}

}  // namespace inquest
