#pragma once

#include <array>
#include <cstring>
#include <unordered_map>

#include "owner/owner_names.h"
#include "traffic/model/datasets.h"
#include "traffic/probe/device_watcher.h"

namespace inquest {

// Where packets to an address inside a tunnel really go, and what the tunnel adds to each.
struct Tunnel {
    Address far_end;
    std::uint16_t added_bytes = 0;
};

using Tunnels = std::map<Address, Tunnel>;

Address address_of(const ip_address& raw);

// Turns one tick's rows of the kernel into named rows. An owner, an address or a port is named once, however many
// rows it has.
class RowNamer {
public:
    RowNamer(Frame& frame, const DeviceWatcher::View& view, const std::vector<std::string>& site_names,
             OwnerNames& owners, const Tunnels& tunnels);

    void add(const traffic_key& key, const traffic_counts& counts);

    // Ends the tick, and gives the uplinks' rows by Balance::uplink_keys().
    const Rows& finish();

private:
    using Id = Rows::TextId;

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
        std::uint16_t added_bytes = 0;
    };

    void add_owned(const traffic_key& key, const traffic_counts& counts);
    void add_uplink(const traffic_key& key, const traffic_counts& counts);
    std::array<Id, 5> owner_ids(const owner& who);
    End peer_end(const ip_address& raw);
    std::string_view site_name(std::uint16_t id) const;

    Rows& owned_;
    Rows& interfaces_;
    Rows uplinks_;
    const DeviceWatcher::View& view_;
    const std::vector<std::string>& site_names_;
    OwnerNames& owners_;
    const Tunnels& tunnels_;
    Memo<owner, std::array<Id, 5>> owner_memo_;
    Memo<ip_address, End> local_memo_;
    Memo<ip_address, End> peer_memo_;
    Memo<std::array<std::uint8_t, 2>, std::array<Id, 2>> protocol_memo_;
};

}  // namespace inquest
