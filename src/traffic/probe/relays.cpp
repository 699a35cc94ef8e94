#include "traffic/probe/relays.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/apportion.h"
#include "traffic/model/timing.h"

namespace inquest {
namespace {

using Values = Relays::Values;

struct Direction {
    traffic::Value bytes, packets, bytes_against, packets_against;
};
constexpr std::array<Direction, 2> kDirections{
    {{traffic::sent_bytes, traffic::sent_packets, traffic::received_bytes, traffic::received_packets},
     {traffic::received_bytes, traffic::received_packets, traffic::sent_bytes, traffic::sent_packets}}};

// More than any VPN adds to a packet.
constexpr std::uint64_t kMostAddedBytes = 160;

// A relay's own TCP acknowledges what goes the other way: every other packet of a stream, but each that comes alone.
constexpr std::uint64_t kBytesPerAcknowledgedByte = 50;
constexpr std::uint64_t kBareTcpPacketBytes = 72;  // Over IPv6, with timestamps.

bool is_network_stack(std::string_view program) {
    constexpr auto kPrograms = std::to_array<std::string_view>(
        {"slirp4netns", "gvproxy", "vpnkit", "pasta", "pasta.avx2", "passt", "passt.avx2"});
    return std::ranges::count(kPrograms, program) > 0;
}

std::string_view peer_on_wire(std::string_view peer, std::string_view wire_peer) {
    return wire_peer.empty() ? peer : wire_peer;
}

std::uint64_t both_ways(const Values& values) {
    return values[traffic::sent_bytes] + values[traffic::received_bytes];
}

Values total_of(const std::vector<Relays::Claim>& claims) {
    Values sum{};
    for (const auto& claim : claims) {
        Relays::add_values(sum, claim.values);
    }
    return sum;
}

// A claim's negative counts take back what another has counted.
std::vector<Relays::Claim> netted(std::vector<Relays::Claim> claims) {
    std::ranges::sort(claims, {}, [](const auto& claim) { return std::tie(claim.vpn, claim.keys); });
    std::vector<Relays::Claim> sums;
    for (auto& claim : claims) {
        if (!sums.empty() && sums.back().keys == claim.keys && sums.back().vpn == claim.vpn) {
            Relays::add_values(sums.back().values, claim.values);
        } else {
            sums.push_back(std::move(claim));
        }
    }
    for (auto& sum : sums) {
        std::ranges::replace_if(
            sum.values, [](std::uint64_t value) { return static_cast<std::int64_t>(value) < 0; }, 0);
    }
    return sums;
}

// Allows for packets that are on their way at the turn of a second.
bool has_room_for(const Values& unclaimed, const Values& claimed) {
    constexpr std::uint64_t kInTransitBytes = 3000;
    return std::ranges::all_of(kDirections, [&](const Direction& way) {
        return unclaimed[way.bytes] + kInTransitBytes >= claimed[way.bytes] - claimed[way.bytes] / 10;
    });
}

// The most that these claims can have put on the wire. Keep-alives and the daemon's own business stay with the daemon.
std::uint64_t most_through_vpn(const Values& claimed, const Direction& way, bool acknowledges) {
    // A busy daemon loses packets that have crossed the wire before they reach its device.
    const auto lost_bytes = way.bytes == traffic::received_bytes ? claimed[way.bytes] / 2 : 0;
    const auto answers = std::max(claimed[way.bytes_against] / 10,
                                  acknowledges ? claimed[way.packets_against] * kBareTcpPacketBytes : 0);
    return claimed[way.bytes] + lost_bytes + claimed[way.packets] * kMostAddedBytes + answers;
}

void add_row(Rows& rows, const std::array<std::string, traffic::key_count>& keys, const Values& values) {
    if (values != Values{}) {
        std::array<std::string_view, traffic::key_count> texts;
        std::ranges::copy(keys, texts.begin());
        rows.add(rows.row(texts), values);
    }
}

// What the relay would put on the wire for each claim.
std::vector<std::uint64_t> weights_of(const std::vector<Relays::Claim>& claims, const Direction& way,
                                      double added_bytes, bool acknowledges) {
    std::vector<std::uint64_t> weights;
    weights.reserve(claims.size());
    for (const auto& claim : claims) {
        weights.push_back(claim.values[way.bytes] +
                          std::llround(added_bytes * static_cast<double>(claim.values[way.packets])) +
                          (acknowledges ? claim.values[way.bytes_against] / kBytesPerAcknowledgedByte : 0));
    }
    return weights;
}

std::array<std::string, traffic::key_count> keys_on_wire(const Relays::Claim& claim, const Rows& owned,
                                                         std::size_t row) {
    auto keys = claim.keys;
    const auto relays = [&](std::size_t column) { return owned.key(row, column); };
    if (claim.vpn) {
        keys[traffic::site] = relays(traffic::site);
        keys[traffic::local_site] = relays(traffic::local_site);
        keys[traffic::dscp] = relays(traffic::dscp);
        keys[traffic::wire_peer] = peer_on_wire(relays(traffic::peer), relays(traffic::wire_peer));
    } else {
        for (std::size_t column = traffic::site; column < keys.size(); ++column) {
            keys[column] = relays(column);
        }
    }
    return keys;
}

}  // namespace

void Relays::add_values(Values& sum, std::span<const std::uint64_t> more) {
    for (std::size_t i = 0; i < sum.size(); ++i) {
        sum[i] = i == traffic::sent_peak || i == traffic::received_peak ? std::max(sum[i], more[i]) : sum[i] + more[i];
    }
}

Relays::Channels Relays::find_channels(const Rows& owned) const {
    Channels channels;
    for (std::size_t row = 0; row < owned.size(); ++row) {
        const auto key = [&](traffic::Key column) { return std::string(owned.key(row, column)); };
        const bool is_vpn =
            !vpns_.empty() && vpns_.contains({key(traffic::uid), key(traffic::program), key(traffic::job)});
        if (is_vpn ? traffic::stays_on_host(owned.key(row, traffic::site))
                   : !is_network_stack(owned.key(row, traffic::program))) {
            continue;
        }
        // A stack that root starts serves any user. pasta then becomes nobody.
        const bool serves_all = key(traffic::uid) == "0" || key(traffic::uid) == "65534";
        auto& channel = channels[is_vpn ? ChannelName{key(traffic::uid), key(traffic::program), key(traffic::job),
                                                      key(traffic::peer)}
                                        : ChannelName{key(traffic::peer), key(traffic::protocol), key(traffic::port),
                                                      serves_all ? "" : key(traffic::user)}];
        channel.is_vpn = is_vpn;
        channel.rows.push_back(row);
        add_values(channel.carried, owned.values(row));
        channel.unclaimed = channel.carried;
    }
    return channels;
}

std::optional<Relays::ChannelName> Relays::stack_channel(const Channels& channels, const Claim& claim) const {
    // Until its name arrives, a subordinate uid is "100999/alice".
    const std::string& own = claim.keys[traffic::user];
    for (const auto& user : {own, own.substr(own.find('/') + 1), std::string()}) {
        ChannelName name{claim.keys[traffic::peer], claim.keys[traffic::protocol], claim.keys[traffic::port], user};
        if (channels.contains(name) || last_of_stacks_.contains(name)) {
            return name;
        }
    }
    return std::nullopt;
}

// A guest's row was relayed if a stack of its user has the same peer and port, and the uplinks lack that many bytes.
void Relays::claim_bridged(Rows& owned, std::vector<std::size_t> rows_of_guests, const Rows& uplinks,
                           Claims& claims) const {
    const auto channels = rows_of_guests.empty() ? Channels{} : find_channels(owned);
    if (last_of_stacks_.empty() && std::ranges::all_of(channels, [](const auto& each) { return each.second.is_vpn; })) {
        return;
    }
    const auto bytes_of = [](const Rows& rows, std::size_t row) {
        return static_cast<std::int64_t>(rows.value(row, traffic::sent_bytes) +
                                         rows.value(row, traffic::received_bytes));
    };
    const auto peer_of = [&](std::size_t row) {
        return peer_on_wire(owned.key(row, traffic::peer), owned.key(row, traffic::wire_peer));
    };
    std::unordered_map<std::string_view, std::int64_t> lacking;
    for (std::size_t row = 0; row < owned.size(); ++row) {
        lacking[peer_of(row)] += bytes_of(owned, row);
    }
    for (std::size_t row = 0; row < uplinks.size(); ++row) {
        lacking[uplinks.key(row, "peer")] -= bytes_of(uplinks, row);
    }
    // The best fit first.
    std::ranges::sort(rows_of_guests, {},
                      [&](std::size_t row) { return std::abs(lacking[peer_of(row)] - bytes_of(owned, row)); });
    for (const auto row : rows_of_guests) {
        const auto bytes = bytes_of(owned, row);
        auto& lack = lacking[peer_of(row)];
        if (bytes == 0 || lack < bytes - bytes / 10 || traffic::stays_on_host(owned.key(row, traffic::site)) ||
            is_network_stack(owned.key(row, traffic::program))) {
            continue;
        }
        Claim claim;
        for (std::size_t column = 0; column < claim.keys.size(); ++column) {
            claim.keys[column] = owned.key(row, column);
        }
        if (stack_channel(channels, claim)) {
            std::ranges::swap_ranges(claim.values, owned.values(row));
            claims.push_back(std::move(claim));
            lack -= bytes;
        }
    }
}

// Only the daemon knows which of its peers an address inside belongs to. The amounts tell, if they leave one site.
std::uint64_t Relays::assign_to_vpn(Channels& channels, const Rows& owned, Claims& claims, Claims& unpaid) {
    std::map<std::pair<Daemon, std::string>, Claims> by_peer;
    for (auto& claim : claims) {
        if (claim.vpn) {
            const std::string peer(peer_on_wire(claim.keys[traffic::peer], claim.keys[traffic::wire_peer]));
            by_peer[{*claim.vpn, peer}].push_back(std::move(claim));
        }
    }
    std::vector<std::pair<Values, decltype(by_peer)::value_type*>> largest_first;
    largest_first.reserve(by_peer.size());
    for (auto& entry : by_peer) {
        largest_first.emplace_back(total_of(entry.second), &entry);
    }
    std::ranges::stable_sort(largest_first, std::greater{}, [](const auto& each) { return both_ways(each.first); });

    std::uint64_t doubtful_bytes = 0;
    for (const auto& [claimed, entry] : largest_first) {
        auto& [inside, group] = *entry;
        const Daemon& daemon = inside.first;
        using Candidate = Channels::value_type*;
        std::vector<Candidate> candidates;
        for (auto each = channels.lower_bound({daemon[0], daemon[1], daemon[2], ""});
             each != channels.end() && std::equal(daemon.begin(), daemon.end(), each->first.begin()); ++each) {
            candidates.push_back(&*each);
        }
        const auto site_of = [&](Candidate each) { return owned.key(each->second.rows.front(), traffic::site); };
        const auto narrow = [&](auto keeps) {
            if (std::ranges::any_of(candidates, keeps)) {
                std::erase_if(candidates, std::not_fn(keeps));
            }
        };
        const auto* before = far_ends_.find(inside);
        narrow([&](Candidate each) { return has_room_for(each->second.unclaimed, claimed); });
        narrow([&](Candidate each) { return site_of(each) == group.front().keys[traffic::site]; });
        narrow([&](Candidate each) { return before != nullptr && each->first[3] == *before; });
        // A daemon that drops much of a flood has room for it nowhere.
        const auto has_much = [&](Candidate each) {
            return both_ways(each->second.unclaimed) > both_ways(claimed) / 100;
        };
        narrow(has_much);

        const auto in_doubt = [&](Candidate each) { return site_of(each) != site_of(candidates.front()); };
        if (candidates.empty() || std::ranges::any_of(candidates, in_doubt)) {
            for (auto& claim : group) {
                claim.has_waited = claim.has_waited || !candidates.empty();
                unpaid.push_back(std::move(claim));
            }
            doubtful_bytes += candidates.empty() ? 0 : both_ways(claimed);
            continue;
        }
        auto& [name, channel] =
            *std::ranges::min(candidates, {}, [&](Candidate each) { return both_ways(each->second.unclaimed); });
        // Any peer has room for a few packets, so they teach nothing.
        if (!has_room_for({}, claimed)) {
            far_ends_.see(inside, name[3]);
        }
        for (const auto& way : kDirections) {
            channel.unclaimed[way.bytes] -= std::min(channel.unclaimed[way.bytes], claimed[way.bytes]);
        }
        std::ranges::move(group, std::back_inserter(channel.claims));
    }
    return doubtful_bytes;
}

void Relays::pay(const ChannelName& name, Channel& channel, Rows& owned, Rows& paid) {
    // What a relay sends may have reached it in an earlier tick.
    auto& memory = channel.is_vpn ? last_of_vpns_ : last_of_stacks_;
    const Claims earlier = memory.contains(name) ? *memory.find(name) : Claims{};
    const Claims& claims = channel.claims.empty() ? earlier : channel.claims;
    if (!channel.claims.empty()) {
        memory.see(name, channel.claims);
    }
    const Values claimed = total_of(claims);
    Values justified = total_of(earlier);
    add_values(justified, total_of(channel.claims));

    for (const auto row : claims.empty() ? std::vector<std::size_t>{} : channel.rows) {
        std::vector<Values> parts(claims.size());
        const auto left = owned.values(row);
        const bool acknowledges = owned.key(row, traffic::protocol) == "tcp";
        for (const auto& way : kDirections) {
            const auto carried = channel.carried[way.bytes];
            const auto payable =
                channel.is_vpn ? std::min(carried, most_through_vpn(justified, way, acknowledges)) : carried;
            const double added_bytes =
                !channel.is_vpn ? 0
                                : std::clamp((static_cast<double>(payable) - static_cast<double>(claimed[way.bytes])) /
                                                 std::max(1., static_cast<double>(claimed[way.packets])),
                                             0., static_cast<double>(kMostAddedBytes));
            auto weights = weights_of(claims, way, added_bytes, acknowledges);
            if (std::ranges::max(weights) == 0) {
                std::ranges::transform(claims, weights.begin(),
                                       [](const Claim& claim) { return both_ways(claim.values); });
            }
            const auto divide = [&](traffic::Value measure, const std::vector<std::uint64_t>& by) {
                const auto amount = scaled(left[measure], payable, carried);
                const auto shares = apportion(amount, by);
                for (std::size_t i = 0; i < parts.size(); ++i) {
                    parts[i][measure] = shares[i];
                }
                left[measure] -= amount;
            };
            divide(way.bytes, weights);
            if (way.bytes == traffic::sent_bytes) {
                divide(traffic::dropped_bytes, weights);
                divide(traffic::retransmits, weights);
            }
            if (channel.is_vpn && claimed[way.packets] > 0) {
                std::ranges::transform(claims, weights.begin(),
                                       [&](const Claim& claim) { return claim.values[way.packets]; });
            }
            divide(way.packets, weights);
        }
        for (std::size_t i = 0; i < claims.size(); ++i) {
            // A stack ends its guests' connections itself.
            traffic::share_timing(channel.is_vpn ? std::span<const std::uint64_t>(claims[i].values) : left, parts[i]);
            // The claim's own retransmissions are left out: most repeat what a daemon dropped, and not the wire.
            add_row(paid, keys_on_wire(claims[i], owned, row), parts[i]);
        }
        traffic::share_timing(left, left);
    }
}

Relays::Unpaid Relays::charge(Rows& owned, std::vector<Claim> claims, bool last) {
    vpns_.start_tick();
    far_ends_.start_tick();
    last_of_stacks_.start_tick();
    last_of_vpns_.start_tick();
    claims = netted(std::move(claims));
    std::ranges::move(std::exchange(waiting_, {}), std::back_inserter(claims));
    if (claims.empty() && last_of_stacks_.empty() && last_of_vpns_.empty()) {
        return {};
    }
    for (const auto& claim : claims) {
        if (claim.vpn) {
            vpns_.see(*claim.vpn);
        }
    }

    auto channels = find_channels(owned);
    Claims unpaid;
    for (const auto& claim : claims) {
        if (!claim.vpn) {
            const auto name = stack_channel(channels, claim);
            (name ? channels[*name].claims : unpaid).push_back(claim);
        }
    }
    Unpaid left{.doubtful_bytes = assign_to_vpn(channels, owned, claims, unpaid)};

    Rows charged(traffic::dataset());
    for (auto& [name, channel] : channels) {
        pay(name, channel, owned, charged);
    }
    // The relay may yet send these in the next tick. If not, they went no further than the relay.
    for (auto& claim : unpaid) {
        if (!std::exchange(claim.has_waited, true) && !last) {
            waiting_.push_back(std::move(claim));
        } else if (claim.keys[traffic::user] != kUnattributed) {
            if (claim.keys[traffic::site] != traffic::kLoopbackSite) {
                claim.keys[traffic::site] = traffic::kOnHostSite;
                // A stack answers a few packets itself, such as those of DHCP and DNS.
                left.hidden_bytes += claim.vpn || has_room_for({}, claim.values) ? 0 : both_ways(claim.values);
            }
            add_row(charged, claim.keys, claim.values);
        }
    }
    owned.merge(charged);
    return left;
}

}  // namespace inquest
