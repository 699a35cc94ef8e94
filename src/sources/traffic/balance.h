#pragma once

#include <array>
#include <map>
#include <string>

#include "model/rows.h"

namespace inquest {

// Adds the (unattributed) rows that make the owners' rows add up to the uplinks' totals, site by site.
//
// A packet passes its two hooks microseconds apart, and so may fall into different seconds at each. The difference is
// therefore carried from one second to the next instead of being settled at once.
class Balance {
public:
    // The keys of the rows that `close` takes for the uplinks.
    static std::vector<std::string> uplink_keys() { return {"site", "local_site", "local", "peer", "protocol"}; }

    void close(Rows& owned, const Rows& uplinks, std::string_view own_site, bool last);

private:
    static constexpr std::size_t kMeasures = 4;  // Bytes and packets, each way.
    using Amounts = std::array<std::int64_t, kMeasures>;

    struct Account {
        Amounts carried{};
        std::array<int, kMeasures> ticks_in_debt{};
        Amounts owned{};
        Amounts on_uplinks{};
        Amounts due{};
    };

    static void settle(Account& account, bool last);
    void name_peers(Rows& owned, const Rows& uplinks);

    std::map<std::string, Account, std::less<>> accounts_;
};

}  // namespace inquest
