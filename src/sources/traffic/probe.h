#pragma once

#include <vector>

#include "bpf/handles.h"
#include "model/checkup.h"
#include "model/config.h"
#include "sources/traffic/traffic_abi.h"
#include "traffic.skel.h"

namespace inquest {

// The traffic programs, loaded into the kernel as far as it can run them.
class TrafficProbe {
public:
    // Attaches nothing. `cgroup_folder` is empty for the whole host.
    TrafficProbe(const CaptureConfig& config, std::size_t site_count, const std::string& cgroup_folder);

    // The cgroup's hooks and the tracepoints. Devices are a DeviceWatcher's.
    void attach_to_sockets();

    traffic_bpf& skeleton() const { return *skeleton_; }
    bool has_tcx() const { return has_tcx_; }

    // What this kernel or these privileges cost.
    const Checks& limits() const { return limits_; }

private:
    Fd cgroup_;
    bool has_tcx_ = false;
    Checks limits_;
    Skeleton<traffic_bpf> skeleton_;
    std::vector<BpfLink> links_;
};

}  // namespace inquest
