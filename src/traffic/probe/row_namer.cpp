#include "traffic/probe/row_namer.h"

#include <netinet/in.h>

#include "traffic/probe/balance.h"

namespace inquest {
namespace {

std::string protocol_name(int number) {
    switch (number) {
        case IPPROTO_TCP: return "tcp";
        case IPPROTO_UDP: return "udp";
        case IPPROTO_ICMP: return "icmp";
        case IPPROTO_ICMPV6: return "icmpv6";
        case IPPROTO_IGMP: return "igmp";
        case IPPROTO_GRE: return "gre";
        case IPPROTO_ESP: return "esp";
        case IPPROTO_SCTP: return "sctp";
        case 0: return std::string(kOverflow);
        default: return std::to_string(number);
    }
}

// Negative counts wrap around, and so still sum correctly with the positive ones of their row.
std::array<std::uint64_t, traffic::value_count> values_of(const traffic_counts& counts, std::int64_t added_bytes = 0) {
    const auto wrapped = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
    return {wrapped(counts.bytes[SENT] + added_bytes * counts.packets[SENT]),
            wrapped(counts.bytes[RECEIVED] + added_bytes * counts.packets[RECEIVED]),
            wrapped(counts.packets[SENT]),
            wrapped(counts.packets[RECEIVED]),
            wrapped(counts.dropped_bytes),
            wrapped(counts.retransmits)};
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

Address address_of(const ip_address& raw) {
    return Address::from_bytes(&raw, sizeof raw);
}

RowNamer::RowNamer(Frame& frame, const DeviceWatcher::View& view, const std::vector<std::string>& site_names,
                   OwnerNames& owners, const Tunnels& tunnels)
    : owned_(frame.rows(traffic::dataset())),
      interfaces_(frame.rows(interfaces::dataset())),
      uplinks_(traffic::dataset(), Balance::uplink_keys()),
      view_(view),
      site_names_(site_names),
      owners_(owners),
      tunnels_(tunnels) {}

void RowNamer::add(const traffic_key& key, const traffic_counts& counts) {
    if (key.owner.program == PROGRAM_UPLINK) {
        add_uplink(key, counts);
    } else if (key.owner.program != PROGRAM_TAP || view_.tap_holders.contains(static_cast<int>(key.owner.cgroup))) {
        add_owned(key, counts);
    }
}

const Rows& RowNamer::finish() {
    clear_negative(owned_);
    clear_negative(interfaces_);
    clear_negative(uplinks_);
    return uplinks_;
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

RowNamer::End RowNamer::peer_end(const ip_address& raw) {
    const auto address = address_of(raw);
    const auto found = tunnels_.find(address);
    const auto way = found != tunnels_.end() ? found->second : Tunnel{address};
    return {owned_.intern(traffic::peer, address.text()),
            owned_.intern(traffic::site, view_.topology.site_of_peer(way.far_end)), way.added_bytes};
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
        peer = peer_memo_.get(path.peer, [&] { return peer_end(path.peer); });
        local = local_memo_.get(path.local, [&] {
            const auto address = address_of(path.local);
            return End{owned_.intern(traffic::local, address.text()),
                       owned_.intern(traffic::local_site, view_.topology.site_of_local(address))};
        });
    }
    const auto& who = owner_memo_.get(key.owner, [&] { return owner_ids(key.owner); });
    const auto [protocol, opened] = protocol_memo_.get({path.protocol, path.role}, [&] {
        return std::array{owned_.intern(traffic::protocol, protocol_name(path.protocol)),
                          owned_.intern(traffic::opened, path.role == ROLE_OPENER   ? "yes"
                                                         : path.role == ROLE_SERVER ? "no"
                                                                                    : "")};
    });

    std::array<char, 8> digits;
    std::string_view port = path.detail == DETAIL_FULL ? "" : kOverflow;
    if (path.port != 0) {
        port = {digits.data(), std::to_chars(digits.begin(), digits.end(), path.port).ptr};
    }
    const std::array<Id, traffic::key_count> ids{who[0],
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
                                                 opened};
    owned_.add(owned_.row_of_ids(ids), values_of(counts, peer.added_bytes));
}

void RowNamer::add_uplink(const traffic_key& key, const traffic_counts& counts) {
    const auto values = values_of(counts);
    const auto name = view_.uplink_names.find(static_cast<int>(key.owner.cgroup));
    interfaces_.add(interfaces_.row({name != view_.uplink_names.end() ? printable(name->second) : ""}), values);

    const flow& path = key.flow;
    const Topology& topology = view_.topology;
    if (path.detail != DETAIL_FULL) {
        uplinks_.add(uplinks_.row({site_name(path.site), topology.own_site(), kOverflow, kOverflow, kOverflow}),
                     values);
        return;
    }
    const auto peer = address_of(path.peer);
    const auto local = address_of(path.local);
    const bool tunnelled = path.port != 0;
    uplinks_.add(
        uplinks_.row({topology.site_of_peer(peer), tunnelled ? topology.own_site() : topology.site_of_local(local),
                      tunnelled ? "" : local.text(), peer.text(), protocol_name(path.protocol)}),
        values);
}

}  // namespace inquest
