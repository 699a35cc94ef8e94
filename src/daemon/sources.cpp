#include "daemon/sources.h"

#include <algorithm>

#include "links/model/datasets.h"
#include "io/nfs/datasets.h"
#include "traffic/model/datasets.h"
#include "io/nfs/nfs_source.h"
#include "links/services/service_source.h"
#include "links/snmp/switch_source.h"
#include "traffic/probe/traffic_source.h"

namespace inquest {
namespace {

std::string settings_of(const Config& config, std::initializer_list<const char*> sections) {
    std::string settings;
    for (const char* section : sections) {
        const auto found = config.fingerprints.find(section);
        settings += found == config.fingerprints.end() ? "" : found->second;
    }
    // Each of thousands of switches keeps a copy.
    return std::to_string(std::hash<std::string>{}(settings));
}

}  // namespace

std::vector<SourceMaker> source_makers(const Config& config, const SourcePlan& plan) {
    std::vector<SourceMaker> makers;
    if (plan.capture && config.capture.traffic) {
        makers.push_back({std::string(traffic::kSource), settings_of(config, {"sites", "capture"}),
                          [=] { return make_traffic_source(config, plan.cgroup); }, true});
    }
    if (plan.capture) {
        // After the traffic source, whose rows it corrects.
        makers.push_back({std::string(nfs::kSource), settings_of(config, {"nfs", "rpc"}),
                          [storage = config.storage, cgroup = plan.cgroup] { return make_nfs_source(storage, cgroup); },
                          !config.capture.traffic});
    }
    const auto of_switches = settings_of(config, {"switch", "link"});
    for (const auto& device : config.switches) {
        if (plan.switches) {
            makers.push_back({switches::source(device.name, "*"), of_switches,
                              [device, links = config.links] { return make_switch_source(device, links); }});
        }
    }
    const auto of_services = settings_of(config, {"service"});
    for (const auto& service : config.services) {
        if (plan.services && service.has_telemetry()) {
            makers.push_back(
                {services::source(service.name), of_services, [service] { return make_service_source(service); }});
        }
    }
    return makers;
}

Ticker make_ticker(const Config& config, const SourcePlan& plan) {
    return Ticker(source_makers(config, plan));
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
