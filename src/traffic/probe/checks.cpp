#include <linux/capability.h>

#include <fmt/core.h>

#include "base/text.h"
#include "bpf/kernel.h"
#include "traffic/model/datasets.h"
#include "traffic/probe/probe.h"
#include "traffic/probe/topology.h"
#include "traffic/probe/traffic_source.h"

namespace inquest {
namespace {

// Returns whether the probe uses tcx.
bool check_probe(Checks& checks, const Config& config, const std::string& cgroup_directory) {
    try {
        const TrafficProbe probe(config.get<CaptureConfig>(), config.get<Sites>().names().size(), cgroup_directory);
        checks.push_back({"traffic", Check::Status::ok,
                          fmt::format("Linux {} loads the probe, with these privileges, for {}", kernel_release(),
                                      cgroup_directory.empty() ? "the whole host" : cgroup_directory)});
        checks.insert(checks.end(), probe.limits().begin(), probe.limits().end());
        checks.push_back({"device hooks", Check::Status::ok,
                          probe.has_tcx() ? "tcx, which needs no qdisc" : "tracepoints, which need no qdisc"});
        return probe.has_tcx();
    } catch (const Error& error) {
        checks.push_back(
            {"traffic", Check::Status::failed,
             fmt::format("{}; `top` and `agent` will not start, but queries and the hub work", error.what()),
             error.advice()});
        return false;
    }
}

void check_devices(Checks& checks, const Config& config, bool sees_stacked) {
    const Topology topology(read_network(), config.get<Sites>(), config.get<CaptureConfig>().uplinks, sees_stacked);
    std::vector<std::string> uplinks;
    for (const int index : topology.uplinks()) {
        uplinks.push_back(topology.devices().at(index).name);
    }
    checks.push_back(uplinks.empty()
                         ? Check{"uplinks", Check::Status::limited,
                                 "none found, so bytes without an owner are not counted",
                                 "list the interfaces that lead off this host: [capture] uplinks = [\"eth0\"]"}
                         : Check{"uplinks", Check::Status::ok, join(uplinks, ", ")});

    if (topology.own_site() != traffic::kNoSite) {
        checks.push_back({"site", Check::Status::ok, fmt::format("this host is in {}", topology.own_site())});
    } else {
        checks.push_back({"site", Check::Status::limited,
                          config.get<Sites>().names().empty()
                              ? "no sites are configured, so traffic is grouped only by peer"
                              : "no address of this host is in a site, so its traffic reaches no link",
                          "list each site's prefixes under [sites]"});
    }

    if (!has_capability(CAP_SYS_PTRACE) || !(has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE))) {
        checks.push_back({"VMs", Check::Status::limited,
                          "other users' open files cannot be seen, so traffic through their tap devices is "
                          "unattributed, and a VPN's "
                          "is its daemon's",
                          "run as root, or grant CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"});
    }
}

}  // namespace

Checks check_traffic(const Config& config, const std::string& cgroup_directory) {
    Checks checks;
    const bool has_tcx = check_probe(checks, config, cgroup_directory);
    check_devices(checks, config, has_tcx);
    return checks;
}

}  // namespace inquest
