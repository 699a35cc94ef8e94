#include "traffic/probe/markings.h"

#include <algorithm>
#include <bit>

#include "traffic/model/datasets.h"
#include "traffic/model/dscp.h"

namespace inquest {

Markings::Markings(const KernelRows& rows)
    : has_marks_(std::ranges::any_of(
          rows, [](const auto& row) { return row.first.flow.detail < DETAIL_NO_PEER && row.first.flow.dscp != 0; })) {
    for (const auto& [key, counts] : rows) {
        if (has_marks_ && key.owner.program == PROGRAM_UPLINK && key.flow.detail == DETAIL_FULL) {
            auto& seen = seen_[outer_peer(key.flow).text()];
            for (const int way : {SENT, RECEIVED}) {
                seen[way] |= counts.packets[way] > 0 ? std::uint64_t{1} << key.flow.dscp : 0;
            }
        }
    }
}

std::string_view Markings::usual() const {
    return has_marks_ ? "" : traffic::dscp_name(0);
}

std::string_view Markings::on_wire(const Rows& owned, std::size_t row, direction way) const {
    const auto own = owned.key(row, traffic::dscp);
    const auto wire_peer = owned.key(row, traffic::wire_peer);
    const auto found = seen_.find(wire_peer.empty() ? owned.key(row, traffic::peer) : wire_peer);
    const std::uint64_t seen = found == seen_.end() ? 0 : found->second[way];
    if (seen == 0 || owned.value(row, way == SENT ? traffic::sent_packets : traffic::received_packets) == 0) {
        return own;
    }
    if (std::has_single_bit(seen)) {
        return traffic::dscp_name(std::countr_zero(seen));
    }
    const auto dscp = traffic::parse_dscp(own);
    return dscp && (seen >> *dscp & 1) != 0 ? own : "";
}

void Markings::correct(Rows& owned) const {
    if (!has_marks_) {
        return;
    }
    std::vector<std::uint32_t> right;
    std::vector<std::uint32_t> wrong;
    for (std::uint32_t row = 0; row < owned.size(); ++row) {
        const auto own = owned.key(row, traffic::dscp);
        (on_wire(owned, row, SENT) == own && on_wire(owned, row, RECEIVED) == own ? right : wrong).push_back(row);
    }
    if (wrong.empty()) {
        return;
    }
    Rows corrected(owned.dataset());
    corrected.merge_rows(owned, right);
    std::array<std::string_view, traffic::key_count> texts;
    for (const auto row : wrong) {
        for (std::size_t column = 0; column < texts.size(); ++column) {
            texts[column] = owned.key(row, column);
        }
        std::array<std::array<std::uint64_t, traffic::value_count>, 2> ways{};
        std::ranges::copy(owned.values(row), ways[SENT].begin());
        for (const auto measure :
             {traffic::received_bytes, traffic::received_packets, traffic::received_peak, traffic::missed_packets}) {
            std::swap(ways[SENT][measure], ways[RECEIVED][measure]);
        }
        for (const auto way : {SENT, RECEIVED}) {
            if (std::ranges::max(ways[way]) > 0) {
                texts[traffic::dscp] = on_wire(owned, row, way);
                corrected.add(corrected.row(texts), ways[way]);
            }
        }
    }
    owned = std::move(corrected);
}

}  // namespace inquest
