#pragma once

#include <optional>
#include <vector>

#include "bpf/handles.h"

namespace inquest {

// The place of this process's classic tc filters, which outlive a process that is killed. Each instance in a network
// namespace holds a numbered socket name, which does not. So a filter whose number is free is known to be left over.
class FilterSlot {
public:
    // Also removes the filters that dead instances left on these devices.
    explicit FilterSlot(const std::vector<int>& devices);

    std::uint32_t handle() const { return handle_; }

private:
    Fd claim_;
    std::uint32_t handle_ = 0;
};

// A program on one side of a device, for as long as this lasts. It goes first and lets the other filters decide.
class DeviceHook {
public:
    // Without a slot it uses tcx (6.6 on), which the kernel detaches by itself.
    DeviceHook(int device, bool egress, int program_fd, const FilterSlot* slot);
    ~DeviceHook();
    DeviceHook(const DeviceHook&) = delete;

    // In one step, so that each packet meets exactly one of the two. False if the device or the filter has gone.
    bool replace_program(int program_fd) const;

    // False if someone removed a classic filter, as deleting the qdisc does.
    bool is_attached() const;

private:
    bpf_tc_hook hook_;
    std::optional<bpf_tc_opts> filter_;
    Fd link_;
};

}  // namespace inquest
