#include "links/module.h"

#include <set>

#include "links/gauges.h"
#include "links/model/datasets.h"
#include "links/query/links.h"
#include "links/rules/rules.h"
#include "links/services/service_source.h"
#include "links/snmp/switch_source.h"
#include "links/top_view.h"

namespace inquest {
namespace {

std::vector<SourceMaker> switch_sources(const Config& config, const SourcePlan& plan) {
    const auto& network = config.get<Network>();
    const auto settings = config.fingerprint({"switch", "link"});
    std::vector<SourceMaker> makers;
    for (const auto& device : network.switches) {
        std::set<std::string> interfaces;
        for (const auto& link : network.links) {
            for (const auto& member : link.members) {
                if (member.switch_name == device.name) {
                    interfaces.insert(switches::source(device.name, member.interface));
                }
            }
        }
        if (plan.remote) {
            makers.push_back({.name = switches::source(device.name, "*"),
                              .settings = settings,
                              .make = [device, links = network.links] { return make_switch_source(device, links); },
                              .covers = {interfaces.begin(), interfaces.end()}});
        }
    }
    return makers;
}

std::vector<SourceMaker> service_sources(const Config& config, const SourcePlan& plan) {
    const auto settings = config.fingerprint({"service"});
    std::vector<SourceMaker> makers;
    for (const auto& service : config.get<Network>().services) {
        if (plan.local && service.has_telemetry()) {
            makers.push_back(
                {services::source(service.name), settings, [service] { return make_service_source(service); }});
        }
    }
    return makers;
}

Checks switch_checks(const Config& config, const SourcePlan& plan) {
    return plan.remote ? check_switches(config.get<Network>()) : Checks{};
}

Checks service_checks(const Config& config, const SourcePlan& plan) {
    return plan.local ? check_services(config.get<Network>()) : Checks{};
}

}  // namespace

Module links_module() {
    return {.datasets = {&switches::dataset(), &services::dataset()},
            .sections = {network_sections()},
            .sources = {switch_sources, service_sources},
            .checks = {switch_checks, service_checks},
            .queries = {links_query(), explain_query()},
            .rules = {{watch_links}},
            .gauges = {link_gauges()},
            .views = {add_link_views}};
}

}  // namespace inquest
