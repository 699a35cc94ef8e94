#include "links/ledger/repeated_rows.h"

#include <algorithm>
#include <array>

#include "base/apportion.h"

namespace inquest::ledger {

void add_confirmed(Slice& slice, const Rows& repeated) {
    using Flow = std::array<std::string_view, 4>;
    const auto flow_of = [](const Rows& rows, std::size_t row, std::string_view near, std::string_view far) {
        return Flow{rows.key(row, near), rows.key(row, far), rows.key(row, "protocol"), rows.key(row, "port")};
    };
    std::map<Flow, std::array<std::uint64_t, 2>> seen_by_peer;
    for (std::size_t row = 0; !repeated.empty() && row < slice.traffic.size(); ++row) {
        auto& [sent, received] = seen_by_peer[flow_of(slice.traffic, row, "peer", "local")];
        sent += slice.traffic.value(row, traffic::received_bytes);
        received += slice.traffic.value(row, traffic::sent_bytes);
    }
    // By the host and not its address, which NAT also gives to its containers.
    std::map<Flow, int> owners;
    for (std::size_t row = 0; row < repeated.size(); ++row) {
        ++owners[flow_of(repeated, row, kHostKey, "peer")];
    }

    Rows confirmed(traffic::dataset(), repeated.keys());
    std::vector<std::string_view> keys(repeated.keys().size());
    for (std::size_t row = 0; row < repeated.size(); ++row) {
        const auto seen = seen_by_peer.find(flow_of(repeated, row, "local", "peer"));
        if (seen == seen_by_peer.end() || owners.at(flow_of(repeated, row, kHostKey, "peer")) > 1 ||
            slice.watched.contains(repeated.key(row, kHostKey))) {
            continue;
        }
        for (std::size_t column = 0; column < keys.size(); ++column) {
            keys[column] = repeated.key(row, column);
        }
        const auto values = confirmed.values(confirmed.row(keys));
        const auto keep = [&](std::size_t bytes, std::size_t packets, std::uint64_t most) {
            values[bytes] = std::min(repeated.value(row, bytes), most);
            if (values[bytes] > 0) {
                values[packets] = scaled(repeated.value(row, packets), values[bytes], repeated.value(row, bytes));
            }
        };
        keep(traffic::sent_bytes, traffic::sent_packets, seen->second[0]);
        keep(traffic::received_bytes, traffic::received_packets, seen->second[1]);
    }
    slice.traffic.merge(confirmed);
}

}  // namespace inquest::ledger
