#include "traffic/probe/missed_packets.h"

#include "base/text.h"
#include "traffic/model/datasets.h"

namespace inquest {

void MissedPackets::report(Frame& frame, const Topology& topology) {
    const auto before = std::exchange(before_, {});
    for (const int index : topology.uplinks()) {
        const auto count = read_missed_packets(index);
        if (!count) {
            continue;
        }
        before_[index] = *count;
        if (const auto earlier = before.find(index); earlier != before.end() && *count > earlier->second) {
            Rows& totals = frame.rows(interfaces::dataset());
            totals.values(totals.row({printable(topology.devices().at(index).name)}))[interfaces::missed_packets] +=
                *count - earlier->second;
        }
    }
}

}  // namespace inquest
