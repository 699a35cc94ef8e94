// What sysfs and the mount table say about a block device.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/address.h"

namespace inquest {

struct Portal {
    Address address;
    std::uint16_t port = 0;
};

struct BlockDevice {
    std::string name;  // As its users know it: "/dev/data/home".
    std::string mount;

    // What it shares with its neighbours: the disks, the array or the remote target below it.
    std::string server;
    std::vector<Portal> portals;  // Of a remote target.

    // The `server` of each device with a queue of requests that it lies on.
    std::set<std::string> queues;

    // If it stands on a loop device whose file is on NFS.
    std::string remote_file;
};

// Changes when another device takes that number. Empty if it is gone.
std::string identity_of_device(const std::string& number);

// Reads only sysfs and /proc, which never wait for a device. `root` is empty but in tests.
class BlockDevices {
public:
    explicit BlockDevices(std::string root = {});

    // Nothing if it is gone. `number` is "8:1".
    std::optional<BlockDevice> describe(const std::string& number) const;

private:
    struct Mount {
        std::string number;
        std::string path;
        std::string type;
        std::string source;
        bool is_whole = false;  // It shows the root of its file system.
    };

    std::optional<BlockDevice> remote_target(const std::string& directory) const;
    BlockDevice ground_of(const std::string& directory, int depth) const;
    std::string directory_of(const Mount& mount) const;

    std::string root_;
    std::vector<Mount> mounts_;
};

}  // namespace inquest
