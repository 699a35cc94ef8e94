#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace inquest {

// The process that has a tap device open: a VM, as a rule.
struct TapHolder {
    std::uint32_t uid = 0;
    std::string program;
    std::string cgroup;
    int pid = 0;
    std::string fdinfo_path;  // Names the tap for as long as the process holds it.
    std::string tap;

    // False also once it has another user, program or cgroup: QEMU may open its tap first and drop root later.
    bool still_holds() const;
};

// By the tap's name. Only processes below `cgroup_directory` count, or any if it is empty. It reads all of /proc.
std::map<std::string, TapHolder> find_tap_holders(const std::string& cgroup_directory);

}  // namespace inquest
