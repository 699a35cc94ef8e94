#pragma once

#include <array>
#include <cstring>
#include <unordered_map>

#include "owner/owner_names.h"
#include "traffic/model/datasets.h"
#include "traffic/probe/device_watcher.h"
#include "traffic/probe/guests.h"
#include "traffic/probe/relays.h"
#include "traffic/probe/tunnels.h"

namespace inquest {

// Turns one tick's rows of the kernel into named rows. An owner, an address or a port is named once, however many
// rows it has.
class RowNamer {
public:
    RowNamer(Frame& frame, const DeviceWatcher::View& view, const std::vector<std::string>& site_names,
             OwnerNames& owners, const Tunnels& tunnels, const Guests& guests);

    void add(const traffic_key& key, const traffic_counts& counts);

    // What does not go into the frame as it is.
    struct Rest {
        Rows uplinks;  // By Balance::uplink_keys().
        std::vector<Relays::Claim> relayed;
        std::vector<std::size_t> rows_of_guests;  // In the frame. Some may yet turn out to be relayed.
        std::uint64_t untraced_bytes = 0;         // Of owners, through tunnels whose far end is unknown.
    };

    Rest finish() &&;

private:
    using Id = Rows::TextId;
    using Ids = std::array<Id, traffic::key_count>;

    // Values by keys that are plain bytes.
    template <class Key, class Value>
    class Memo {
    public:
        const Value& get(const Key& key, auto make) {
            const std::string_view bytes(reinterpret_cast<const char*>(&key), sizeof key);
            if (last_ >= entries_.size() || std::memcmp(&entries_[last_].first, &key, sizeof key) != 0) {
                last_ = index_.find_or_add(std::hash<std::string_view>{}(bytes), [&](std::uint32_t candidate) {
                    return std::memcmp(&entries_[candidate].first, &key, sizeof key) == 0;
                });
                if (last_ == entries_.size()) {
                    entries_.emplace_back(key, make());
                }
            }
            return entries_[last_].second;
        }

    private:
        HashIndex index_;
        std::vector<std::pair<Key, Value>> entries_;
        std::size_t last_ = 0;
    };

    struct End {
        Id address;
        Id site;
    };

    void add_owned(const traffic_key& key, const traffic_counts& counts);
    void add_by_its_way(Ids ids, const flow& path, traffic_counts counts);
    void add_uplink(const traffic_key& key, const traffic_counts& counts);
    std::array<Id, 5> owner_ids(const owner& who);
    void add_to_vpn(const traffic_key& key, const traffic_counts& counts);
    std::optional<Relays::Daemon> vpn_on(int device);
    void claim_for_no_owner();
    void add_subscribers();
    End peer_end(const Address& peer, traffic::Key column);
    std::string_view site_name(std::uint16_t id) const;

    Rows& owned_;
    Rows& interfaces_;
    Rest rest_;
    const DeviceWatcher::View& view_;
    const std::vector<std::string>& site_names_;
    OwnerNames& owners_;
    const Tunnels& tunnels_;
    const Guests& guests_;
    std::map<int, std::optional<Relays::Daemon>> vpns_;

    // What VPNs' devices carried beyond what has an owner, by device, peer and protocol.
    struct Surplus {
        traffic_counts on_device{};
        traffic_counts owned{};
    };
    std::map<std::tuple<int, Address, std::uint8_t>, Surplus> vpn_surplus_;
    std::map<Ids, Relays::Values> subscribers_;
    std::map<std::pair<std::string, std::string>, std::uint64_t> multicast_on_uplinks_;  // By source and group.
    Memo<owner, std::array<Id, 5>> owner_memo_;
    Memo<ip_address, End> local_memo_;
    Memo<ip_address, End> peer_memo_;
    Memo<Address, End> wire_memo_;
    Memo<std::array<std::uint8_t, 2>, std::array<Id, 2>> protocol_memo_;
};

}  // namespace inquest
