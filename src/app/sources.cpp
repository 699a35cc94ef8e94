#include "app/sources.h"

#include <algorithm>

#include "model/link_data.h"
#include "model/storage_data.h"
#include "model/traffic_data.h"
#include "sources/nfs/nfs_source.h"
#include "sources/service/service_source.h"
#include "sources/snmp/switch_source.h"
#include "sources/traffic/traffic_source.h"

namespace inquest {

Ticker make_ticker(const Config& config, const SourcePlan& plan) {
    std::vector<SourceMaker> makers;
    std::vector<Ticker::Adjust> adjustments;
    if (plan.capture && config.capture.traffic) {
        makers.push_back(
            {std::string(traffic::kSource), [=] { return make_traffic_source(config, plan.cgroup); }, true});
    }
    if (plan.capture) {
        // After the traffic source, whose rows it corrects.
        makers.push_back({std::string(nfs::kSource),
                          [storage = config.storage, cgroup = plan.cgroup] { return make_nfs_source(storage, cgroup); },
                          !config.capture.traffic});
    }
    for (const auto& device : config.switches) {
        if (plan.switches) {
            makers.push_back({switches::source(device.name, "*"),
                              [device, links = config.links] { return make_switch_source(device, links); }});
        }
    }
    for (const auto& service : config.services) {
        if (plan.services && service.has_telemetry()) {
            makers.push_back({services::source(service.name), [service] { return make_service_source(service); }});
        }
    }
    return Ticker(makers, std::move(adjustments));
}

Checks check_sources(const Config& config, const SourcePlan& plan) {
    Checks checks;
    if (plan.capture) {
        checks = config.capture.traffic ? check_traffic(config, plan.cgroup) : Checks{};
        checks.push_back(check_nfs(plan.cgroup));
    }
    if (plan.switches) {
        std::ranges::move(check_switches(config), std::back_inserter(checks));
    }
    if (plan.services) {
        std::ranges::move(check_services(config), std::back_inserter(checks));
    }
    return checks;
}

}  // namespace inquest
