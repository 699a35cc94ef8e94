#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "traffic/probe/probe.h"

namespace inquest {

// Puts a program first on one side of a device, by tcx. It lets the others decide, and ends with the descriptor.
Fd attach_to_device(int device, bool egress, int program_fd);

// Tells the probe which devices to count, and on a kernel with tcx attaches it to them. No qdisc is touched.
class DeviceHooks {
public:
    struct Wanted {
        std::string name;
        device_use use = DEVICE_UPLINK;
        int counted_as = 0;
        bool is_ethernet = true;

        bool operator==(const Wanted&) const = default;
    };

    explicit DeviceHooks(const TrafficProbe& probe) : probe_(probe) {}

    // Returns what could not be done.
    std::vector<std::string> set(const std::map<int, Wanted>& wanted);

    // Moves every hook to the program that the probe has now, so that each packet meets exactly one of the two.
    void replace_programs();

    // Puts back the hooks that somebody has removed, or has put a program in front of that may hide packets.
    // Returns what had happened. Any thread may call it.
    std::vector<std::string> restore();

private:
    struct Hook {
        Fd link;
        int times_moved = 0;
    };
    struct Attached {
        Wanted wanted;
        std::array<Hook, 2> hooks;  // In, out.
    };

    int program_for(const Wanted& wanted, bool egress) const;
    bool has_hooks(const Wanted& wanted) const { return probe_.has_tcx() && wanted.use != DEVICE_PORT; }

    const TrafficProbe& probe_;
    std::mutex mutex_;
    std::map<int, Attached> attached_;
};

}  // namespace inquest
