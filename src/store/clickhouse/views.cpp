#include "store/clickhouse/views.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "store/clickhouse/schema.h"
#include "store/clickhouse/sums.h"

namespace inquest::clickhouse {
namespace {

// As a scan chooses them, for all time at once: each count in the finest unit that is kept of it. The figures of the
// store's progress are joined in, since ClickHouse 18 would evaluate a scalar subquery when the view is made.
std::string view_sql(const Client& client, const Dataset& dataset) {
    Unfolding unfolding(dataset);
    std::vector<std::string> inner{"toUInt8(1) AS one", "unit", "start", "host", "origin", "number", "era"};
    std::vector<std::string> outer{"toDateTime(start) AS time", "unit AS step_seconds", "host"};
    for (const auto& key : dataset.keys) {
        inner.push_back(unfolding.key(key));
        outer.push_back(fmt::format("{} AS `{}`", inner.back(), key));
    }
    for (std::size_t measure = 0; measure < dataset.measures.size(); ++measure) {
        if (dataset.measures[measure].merge == Measure::Merge::sum) {
            inner.push_back(fmt::format("v{}", measure));
            outer.push_back(fmt::format("{} AS `{}`", inner.back(), dataset.measures[measure].name));
        }
    }
    std::vector<std::string> figures{"toUInt8(1) AS one"};
    for (const char* name :
         {"seconds_rolled", "minutes_rolled", "seconds_horizon", "minutes_horizon", "hours_horizon"}) {
        figures.push_back(fmt::format("maxIf(figure, id = '{0}') AS {0}", name));
    }
    const auto rolled_earlier = fmt::format(
        "(unit, {0}) GLOBAL IN (SELECT unit, {0} FROM (SELECT toUInt8(1) AS one, unit, {0}, era FROM {1} "
        "WHERE (unit, {0}) GLOBAL IN (SELECT unit, {0} FROM {2} WHERE dataset = {3} AND toInt64(era) > start)) "
        "AS rolled ANY LEFT JOIN (SELECT {4} FROM ({5})) AS progress USING one "
        "WHERE toInt64(era) < if(unit = 1, seconds_rolled, minutes_rolled))",
        kFrameName, client.table(kReceipts), client.table(kBlocks), literal(dataset.name), join(figures, ", "),
        progress_sql(client));
    return fmt::format(
        "SELECT {0} FROM (SELECT {1} {2}) AS counted ANY LEFT JOIN (SELECT {3} FROM ({4})) AS progress USING one "
        "WHERE start >= hours_horizon "
        "AND (origin != '' OR toInt64(era) < if(unit = 60, seconds_rolled, minutes_rolled)) "
        "AND multiIf(unit = {5}, 1, unit > {5}, origin != '', "
        "toInt64(era) >= if(unit = 1, seconds_rolled, minutes_rolled) AND NOT {6})",
        join(outer, ", "), join(inner, ", "), unfolding.from(client, "dataset = " + literal(dataset.name), "1"),
        join(figures, ", "), progress_sql(client),
        "multiIf(start < minutes_horizon, 3600, start < seconds_horizon, 60, 1)", rolled_earlier);
}

void prepare_view(Client& client, const Dataset& dataset) {
    std::set<std::string> columns;
    for (auto answer = client.select(fmt::format("SELECT name FROM system.columns WHERE database = {} AND table = {}",
                                                 literal(client.config().database), literal(dataset.name)),
                                     kBrief);
         answer.has_more();) {
        columns.emplace(answer.text());
    }
    if (std::ranges::all_of(dataset.keys, [&](const std::string& key) { return columns.contains(key); }) &&
        std::ranges::all_of(dataset.measures, [&](const Measure& measure) {
            return measure.merge != Measure::Merge::sum || columns.contains(measure.name);
        })) {
        return;
    }
    if (columns.contains("step_seconds")) {
        client.alter("DROP TABLE IF EXISTS " + client.table(dataset.name), "");
    }
    client.alter("CREATE VIEW IF NOT EXISTS " + client.table(dataset.name), "AS " + view_sql(client, dataset));
}

}  // namespace

void prepare_views(Client& client) {
    for (const auto* dataset : client.catalog().all()) {
        try {
            if (dataset->has_view) {
                prepare_view(client, *dataset);
            }
        } catch (const Refusal& refusal) {
            log_warning(fmt::format("cannot make the view '{}': {}", dataset->name, refusal.what()));
        }
    }
}

}  // namespace inquest::clickhouse
