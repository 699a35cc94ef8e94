#include "traffic/probe/queue_drops.h"

#include <algorithm>

#include "traffic/model/datasets.h"

namespace inquest {

void QueueDrops::read(const DeviceWatcher::View& view) {
    const auto& uplinks = view.topology.uplinks();
    const bool any_queue = std::any_of(uplinks.begin(), uplinks.end(),
                                       [&](int index) { return view.topology.devices().at(index).has_queue; });
    before_ = std::exchange(now_, any_queue ? read_queues() : std::map<int, QueueCounters>{});
}

bool QueueDrops::holds_packets(const DeviceWatcher::View& view) const {
    // What a queue sends in 2 ms. Pacing keeps less there.
    constexpr std::uint64_t kPartsOfSecond = 500;
    return std::ranges::any_of(view.topology.uplinks(), [&](int index) {
        if (!before_.contains(index) || !now_.contains(index)) {
            return false;
        }
        const auto& before = before_.at(index);
        const auto& now = now_.at(index);
        return std::max(before.waiting_bytes, now.waiting_bytes) >
               (now.sent_bytes - before.sent_bytes) / kPartsOfSecond;
    });
}

void QueueDrops::report(Frame& frame, const DeviceWatcher::View& view, std::uint64_t owned_drops) const {
    constexpr std::int64_t kLargestBuffer = 70'000;
    for (const int index : view.topology.uplinks()) {
        if (!before_.contains(index) || !now_.contains(index)) {
            continue;
        }
        const auto& before = before_.at(index);
        const auto& now = now_.at(index);
        const std::uint32_t drops = now.drops - before.drops;
        // The two are not read in one instant, so in a flood they differ by a few.
        if (now.handle != before.handle || now.sent_bytes < before.sent_bytes ||
            drops <= owned_drops + owned_drops / 100) {
            continue;
        }
        const Device& device = view.topology.devices().at(index);
        const std::uint32_t packets = now.sent_packets - before.sent_packets;
        const std::int64_t passed = static_cast<std::int64_t>(now.sent_bytes - before.sent_bytes) -
                                    std::int64_t{packets} * (device.is_ethernet ? 14 : 0) + now.waiting_bytes -
                                    before.waiting_bytes;
        Rows& totals = frame.rows(interfaces::dataset());
        const auto values = totals.values(totals.row({printable(device.name)}));
        const std::uint64_t dropped = std::clamp<std::int64_t>(
            static_cast<std::int64_t>(values[traffic::sent_bytes]) - std::max<std::int64_t>(passed, 0), 0,
            static_cast<std::int64_t>(drops - owned_drops) * kLargestBuffer);
        if (dropped == 0) {
            continue;
        }
        values[traffic::sent_bytes] -= dropped;
        values[traffic::sent_packets] = std::min<std::uint64_t>(values[traffic::sent_packets], packets);
        values[traffic::dropped_bytes] += dropped;
        frame.rows(traffic::dataset())
            .add({kUnattributed, "", kUnattributed, kUnattributed, "", "", view.topology.own_site(), "", "", "", "", "",
                  ""},
                 {0, 0, 0, 0, dropped});
        frame.count_loss(traffic::kSource,
                         "bytes that the host's own queue dropped have no known owner, and still count as sent",
                         dropped);
    }
}

}  // namespace inquest
