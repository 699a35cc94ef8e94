#pragma once

#include <array>
#include <map>
#include <string>

#include "core/rows.h"
#include "traffic/model/datasets.h"

namespace inquest {

// Adds the (unattributed) rows that make the owners' rows add up to the uplinks' totals, site by site.
//
// A packet passes its two hooks microseconds apart, and so may fall into different seconds at each. The difference is
// therefore carried from one second to the next instead of being settled at once.
class Balance {
public:
    // The keys of the rows that `close` takes for the uplinks.
    static std::vector<std::string> uplink_keys() { return {"site", "local_site", "local", "peer", "protocol"}; }

    // `dscp` is that of the rows that it adds.
    void close(Rows& owned, const Rows& uplinks, std::string_view own_site, bool last, std::string_view dscp = {});

    // A packet may now have one site at its first hook and another at its second.
    void note_new_sites();

private:
    static constexpr std::size_t kMeasures = 4;  // Bytes and packets, each way.
    using Amounts = std::array<std::int64_t, kMeasures>;
    using Shares = std::array<std::uint64_t, kMeasures>;

    struct Account {
        Amounts carried{};
        std::array<int, kMeasures> ticks_in_debt{};
        Amounts owned{};
        Amounts on_uplinks{};
        Amounts due{};
        Amounts held{};  // What is carried because its owner may yet count it.
        bool has_tunnel = false;
    };

    static Shares take(Shares& surplus, Amounts& wanted);
    static void settle(Account& account, bool last);
    void offset_sites();
    void identify_peers(Rows& owned, const Rows& fresh_uplinks, std::string_view dscp);

    std::map<std::string, Account, std::less<>> accounts_;
    Rows held_{traffic::dataset(), uplink_keys()};  // The peers of what is held.
    int ticks_to_offset_ = 0;
};

}  // namespace inquest
