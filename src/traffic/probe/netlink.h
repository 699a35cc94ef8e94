// This network namespace as netlink describes it. /sys/class/net may show another namespace's.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/handle.h"

namespace inquest {

struct Device {
    int index = 0;
    std::string name;
    std::string kind;  // "veth", "bridge"...; empty for hardware.
    bool is_ethernet = true;
    bool is_loopback = false;
    int master = 0;  // Its bridge or bond.
    int lower = 0;   // What it is stacked on, if that is in this namespace.
    bool has_queue = false;
    std::uint32_t mtu = 0;
    std::vector<Address> addresses;
    std::uint32_t ipsec_id = 0;      // Of an xfrm device: it names the device's security associations.
    std::optional<Address> far_end;  // Of a vti device.
};

struct IpRoute {
    Prefix prefix;
    int device = 0;
    bool has_gateway = false;
    bool is_main = true;  // In the main table. The others serve only what a rule sends there.
};

struct HostNetwork {
    std::map<int, Device> devices;
    std::vector<IpRoute> routes;
};

HostNetwork read_network();

// Of a device's root qdisc, since that was made. Bytes include the link's header.
struct QueueCounters {
    std::uint32_t handle = 0;
    std::uint64_t sent_bytes = 0;
    std::uint32_t sent_packets = 0;
    std::uint32_t waiting_bytes = 0;
    std::uint32_t drops = 0;
};

std::map<int, QueueCounters> read_queues();

// Received packets that a device has dropped since it was made. Nothing if it has gone.
std::optional<std::uint64_t> read_missed_packets(int device);

// A socket that becomes readable when a device, an address, a route or a qdisc changes.
Fd watch_network();

}  // namespace inquest
