#include "traffic/module.h"

#include "traffic/counters.h"
#include "traffic/model/datasets.h"
#include "traffic/model/settings.h"
#include "traffic/probe/traffic_source.h"
#include "traffic/top_view.h"
#include "traffic/who.h"

namespace inquest {
namespace {

bool captures_traffic(const Config& config, const SourcePlan& plan) {
    return plan.capture && config.get<CaptureConfig>().traffic;
}

std::vector<SourceMaker> traffic_sources(const Config& config, const SourcePlan& plan) {
    if (!captures_traffic(config, plan)) {
        return {};
    }
    return {{std::string(traffic::kSource), config.fingerprint({"sites", "capture"}),
             [=] { return make_traffic_source(config, plan.cgroup); }, true}};
}

Checks traffic_checks(const Config& config, const SourcePlan& plan) {
    return captures_traffic(config, plan) ? check_traffic(config, plan.cgroup) : Checks{};
}

void add_traffic_view(std::vector<LiveView>& views, const Answers* hub) {
    views.push_back(traffic_view(hub != nullptr));
}

}  // namespace

Module traffic_module(Table (*who_on_link)(const QueryInput&)) {
    return {.datasets = {&traffic::dataset(), &interfaces::dataset(), &partial_seconds::dataset(),
                         &silent_groups::dataset()},
            .sources = {traffic_sources},
            .checks = {traffic_checks},
            .queries = {who_query(who_on_link), interfaces_query()},
            .counters = {make_traffic_counters},
            .views = {add_traffic_view}};
}

}  // namespace inquest
