#pragma once

#include <vector>

#include "bpf/handles.h"
#include "core/checkup.h"
#include "core/sites.h"
#include "traffic/model/settings.h"
#include "traffic/probe/traffic_abi.h"

// It uses the types of traffic_abi.h.
#include "traffic.skel.h"

namespace inquest {

// The traffic programs, loaded into the kernel as far as it can run them.
class TrafficProbe {
public:
    // Attaches nothing. `cgroup_directory` is empty for the whole host.
    TrafficProbe(const CaptureConfig& config, std::size_t site_count, const std::string& cgroup_directory);

    // The cgroup's hooks and the tracepoints. Devices are a DeviceWatcher's.
    void attach_to_sockets();

    // Puts back those that somebody has detached, and returns whether there were any.
    bool restore_cgroup_hooks();

    // Whether the tables, whose size is fixed once they are loaded, suit these settings.
    bool fits(const CaptureConfig& config, std::size_t site_count) const;

    // The same programs with tables of their own. They share every other map with the present ones, and so know
    // each socket's owner. Attaches nothing.
    Skeleton<traffic_bpf> load_successor(const CaptureConfig& config, std::size_t site_count) const;

    // Moves the hooks of attach_to_sockets() to a successor, so that each packet meets exactly one of the two.
    // Returns the earlier programs, whose tables are still to be read.
    Skeleton<traffic_bpf> hand_over(Skeleton<traffic_bpf> successor);

    traffic_bpf& skeleton() const { return *skeleton_; }
    bool has_tcx() const { return has_tcx_; }

    // What this kernel or these privileges cost.
    const Checks& limits() const { return limits_; }

private:
    void attach_to_tracepoints();
    BpfLink attach_to_cgroup(const bpf_program* program) const;

    Fd cgroup_;
    bool has_tcx_ = false;
    Checks limits_;
    Skeleton<traffic_bpf> skeleton_;
    std::vector<BpfLink> tracepoint_links_;
    std::vector<BpfLink> cgroup_links_;
};

}  // namespace inquest
