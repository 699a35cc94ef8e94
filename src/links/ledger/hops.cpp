#include "links/ledger/hops.h"

#include <cmath>
#include <utility>

#include "base/apportion.h"

namespace inquest::ledger {

void settle_repeats(Rows& entries, const LinkConfig& link, const HopEvidence& evidence) {
    const auto repeated = entries.total(repeated_bytes);
    if (repeated == 0 || !evidence.switch_bytes) {
        return;
    }
    const bool are_repeats =
        entries.total(bytes) + entries.total(packets) * link.framing_bytes > *evidence.switch_bytes + repeated / 2;
    for (std::size_t row = 0; row < entries.size(); ++row) {
        const auto values = entries.values(row);
        const auto all = values[bytes];
        if (const auto twice = std::exchange(values[repeated_bytes], 0); are_repeats && twice > 0) {
            for (auto& value : values.first(peak)) {
                value = scaled(value, all - twice, all);
            }
        }
    }
}

void add_later_losses(Rows& entries, const LinkConfig& link, const HopEvidence& evidence) {
    const auto frames = [&](Value bytes_measure, Value packets_measure) {
        return entries.total(bytes_measure) + entries.total(packets_measure) * link.framing_bytes;
    };
    const auto delivered = frames(bytes, packets);
    const auto lost = frames(beyond_bytes, beyond_packets);
    const auto carried = evidence.switch_bytes.value_or(delivered + lost);
    if (lost == 0 || carried <= delivered) {
        return;
    }
    const auto room = carried - delivered;
    const double slack = kNegligibleShare * static_cast<double>(carried) + static_cast<double>(evidence.edge_bytes);
    const bool fills_room =
        evidence.switch_bytes && std::abs(static_cast<double>(room) - static_cast<double>(lost)) <= slack;
    const bool had_capacity =
        evidence.is_first && static_cast<double>(carried) < kFullLink * evidence.capacity_bytes.value_or(0);
    if (!fills_room && !had_capacity) {
        return;
    }
    for (std::size_t row = 0; row < entries.size(); ++row) {
        const auto values = entries.values(row);
        const auto crossed = scaled(values[beyond_bytes], std::min(room, lost), lost);
        // They are as surely this owner's as those that arrived.
        const auto own = values[sure_bytes] + values[unconfirmed_bytes];
        values[unconfirmed_bytes] += values[bytes] == 0 ? 0 : scaled(crossed, own, values[bytes]);
        values[bytes] += crossed;
        values[estimated_bytes] += crossed;
        values[beyond_bytes] -= crossed;
        values[missing_bytes] -= std::min(values[missing_bytes], crossed);
        values[packets] += scaled(values[beyond_packets], std::min(room, lost), lost);
    }
}

}  // namespace inquest::ledger
