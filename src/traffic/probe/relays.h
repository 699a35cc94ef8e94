#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/rows.h"
#include "traffic/model/datasets.h"
#include "traffic/probe/recent.h"

namespace inquest {

// A relay in user space sends again, on sockets of its own, what other sockets have sent to it: a VPN's daemon, or the
// network stack of a rootless container. Only the relay's bytes are on the wire. They are divided among the rows that
// it carried, which take their place.
class Relays {
public:
    using Values = std::array<std::uint64_t, traffic::value_count>;
    using Daemon = std::array<std::string, 3>;  // Uid, program and job.

    static void add_values(Values& sum, std::span<const std::uint64_t> more);

    // A row that was handed to a relay. With a VPN, its site is the one configured for its peer, if any.
    struct Claim {
        std::array<std::string, traffic::key_count> keys;
        Values values{};
        std::optional<Daemon> vpn;  // None behind a network stack.
        bool has_waited = false;
    };

    // Rootless Docker and Podman's networks put a bridge between a container and its stack, so that the container looks
    // like any other guest. Turns the rows of such guests into claims. `uplinks` has Balance::uplink_keys().
    void claim_bridged(Rows& owned, std::vector<std::size_t> rows_of_guests, const Rows& uplinks,
                       std::vector<Claim>& claims) const;

    // Bytes that are (on host) for their owners, though they may have left it.
    struct Unpaid {
        std::uint64_t doubtful_bytes = 0;  // It is unknown to which of its peers a VPN's daemon sent them.
        std::uint64_t hidden_bytes = 0;    // They left a container by a tunnel, and no stack was seen to send them on.
    };

    Unpaid charge(Rows& owned, std::vector<Claim> claims, bool last);

private:
    using Claims = std::vector<Claim>;

    // Of a stack: peer, protocol, port and user. Of a VPN: its daemon and one far end.
    using ChannelName = std::array<std::string, 4>;

    struct Channel {
        bool is_vpn = false;
        std::vector<std::size_t> rows;  // The relay's.
        Values carried{};
        Values unclaimed{};
        Claims claims;
    };
    using Channels = std::map<ChannelName, Channel>;

    Channels find_channels(const Rows& owned) const;
    std::optional<ChannelName> stack_channel(const Channels& channels, const Claim& claim) const;
    std::uint64_t assign_to_vpn(Channels& channels, const Rows& owned, Claims& claims, Claims& unpaid);
    void pay(const ChannelName& name, Channel& channel, Rows& owned, Rows& paid);

    Claims waiting_;
    Recent<Daemon> vpns_{60};
    Recent<std::pair<Daemon, std::string>, std::string> far_ends_{60};  // By the peer inside.
    Recent<ChannelName, Claims> last_of_stacks_{60};                    // A stack buffers megabytes.
    Recent<ChannelName, Claims> last_of_vpns_{3};
};

}  // namespace inquest
