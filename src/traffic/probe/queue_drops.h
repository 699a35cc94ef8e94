#pragma once

#include <map>

#include "core/frame.h"
#include "traffic/probe/device_watcher.h"

namespace inquest {

// Finds the bytes that an uplink's queue dropped where the probe could not tell whose they were, as for packets that
// were routed from a container. A qdisc counts drops, not their bytes: those are what went in less what came out.
class QueueDrops {
public:
    // Call it at the moment that the probe switches tables.
    void read(const DeviceWatcher::View& view);

    // Whether packets waited for long in an uplink's own queue. TCP's delays are then not the network's.
    bool holds_packets(const DeviceWatcher::View& view) const;

    // `owned_drops` is how many drops the probe has accounted for in this frame.
    void report(Frame& frame, const DeviceWatcher::View& view, std::uint64_t owned_drops) const;

private:
    std::map<int, QueueCounters> before_;
    std::map<int, QueueCounters> now_;
};

}  // namespace inquest
