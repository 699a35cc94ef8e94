#include "links/module.h"

#include <algorithm>
#include <set>

#include "links/flows/flow_source.h"
#include "links/gauges.h"
#include "links/ledger_keeper.h"
#include "links/model/datasets.h"
#include "links/query/links.h"
#include "links/rules/rules.h"
#include "links/services/service_source.h"
#include "links/snmp/switch_source.h"
#include "links/top_view.h"
#include "links/usage/queries.h"
#include "links/usage/usage_keeper.h"

namespace inquest {
namespace {

// Without the switches that only send flow records.
Network polled_network(const Config& config) {
    auto network = config.get<Network>();
    std::erase_if(network.switches, [&](const SwitchConfig& device) {
        return !network.flows_listen.empty() && !device.can_be_polled() &&
               std::ranges::none_of(network.links, [&](const LinkConfig& link) {
                   return std::ranges::count(link.members, device.name, &LinkMember::switch_name) > 0;
               });
    });
    return network;
}

std::vector<SourceMaker> switch_sources(const Config& config, const SourcePlan& plan) {
    const auto network = polled_network(config);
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

std::vector<SourceMaker> flow_sources(const Config& config, const SourcePlan& plan) {
    const auto& network = config.get<Network>();
    if (!plan.remote || network.flows_listen.empty()) {
        return {};
    }
    return {{std::string(flows::kSource), config.fingerprint({"flows", "switch", "sites"}),
             [network] { return make_flow_source(network); }}};
}

Checks flow_checks(const Config& config, const SourcePlan& plan) {
    return plan.remote ? check_flows(config.get<Network>()) : Checks{};
}

Checks switch_checks(const Config& config, const SourcePlan& plan) {
    return plan.remote ? check_switches(polled_network(config)) : Checks{};
}

Checks service_checks(const Config& config, const SourcePlan& plan) {
    return plan.local ? check_services(config.get<Network>()) : Checks{};
}

}  // namespace

Module links_module() {
    return {.datasets = {&switches::dataset(), &services::dataset(), &flows::dataset(), &sampling_rates::dataset()},
            .sections = {network_sections()},
            .sources = {switch_sources, service_sources, flow_sources},
            .checks = {switch_checks, service_checks, flow_checks},
            .queries = {links_query(), explain_query(), usage_query(), forecast_query()},
            .rules = {{watch_links}},
            .summarizers = {make_ledger_keeper, make_usage_keeper},
            .gauges = {link_gauges()},
            .views = {add_link_views}};
}

}  // namespace inquest
