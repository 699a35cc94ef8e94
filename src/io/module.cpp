#include "io/module.h"

#include <fmt/core.h>

#include "base/units.h"
#include "io/counters.h"
#include "io/model/acceptance.h"
#include "io/query/compare.h"
#include "io/query/latency.h"
#include "io/query/storage.h"
#include "io/query/why.h"
#include "io/rules/rules.h"

namespace inquest {
namespace {

LiveView storage_view() {
    return {
        .name = "storage",
        .groupings = {{"tenant"}, {"user", "program"}, {"job"}, {"server"}, {"mount"}, {"file"}, {"op"}, {"protocol"}},
        .drill_steps = {{"tenant"}, {"file"}, {"user", "program", "op"}},
        .load = [](const Answers& answers, const Query& query, const LiveClock& clock) {
            auto table = ask(answers, query, "io", clock.recent);
            table.title = fmt::format("Storage requests of the last {}", format_seconds(table.range.length()));
            return table;
        }};
}

void add_storage_view(std::vector<LiveView>& views, const Answers* /*hub*/) {
    views.push_back(storage_view());
}

}  // namespace

Module io_module() {
    return {.datasets = {&io::requests(), &io::slowest(), &io::connections()},
            .sections = {acceptance_section()},
            .queries = {io_query(), nfs_query(), latency_query(), rpc_query(), why_query(), compare_query()},
            .rules = {storage_rule()},
            .counters = {make_nfs_counters, make_io_counters},
            .views = {add_storage_view}};
}

}  // namespace inquest
