#include "fleet/module.h"

#include "fleet/finding_data.h"
#include "fleet/findings.h"
#include "fleet/hosts.h"
#include "fleet/reports.h"
#include "fleet/rules.h"

namespace inquest {
namespace {

void write_open_findings(MetricsWriter& out, const History& history, const Config& /*config*/, Seconds now) {
    std::map<std::pair<std::string, std::string>, double> counts;
    for (const auto& finding : read_findings(history, {now - kMinute, now + 1})) {
        if (!finding.ended_at) {
            ++counts[{finding.kind, finding.severity}];
        }
    }
    out.family("open_findings", "gauge", "Findings that have not ended.");
    for (const auto& [key, count] : counts) {
        out.sample({{"kind", key.first}, {"severity", key.second}}, count);
    }
}

Gauges agent_gauges(const HostSources& sources) {
    return {"hosts", true, [sources](MetricsWriter& out, const History& history, const Config&, Seconds now) {
                const auto counts = count_agents(history, sources, now);
                out.family("agents", "gauge", "Known agents by their state.");
                for (const auto& [state, count] : counts) {
                    out.sample({{"state", state}}, static_cast<double>(count));
                }
            }};
}

}  // namespace

Module fleet_module(const HostSources& sources, OwnerLookUp look_up) {
    return {.datasets = {&finding_reports::dataset()},
            .queries = {hosts_query(sources), findings_query(sources, look_up)},
            .rules = {{merge_reports}, {watch_agents}, {watch_store}},
            .gauges = {{"findings", false, write_open_findings}, agent_gauges(sources)}};
}

}  // namespace inquest
