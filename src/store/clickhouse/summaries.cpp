#include "store/clickhouse/summaries.h"

#include <fmt/core.h>

#include "store/clickhouse/schema.h"

namespace inquest::clickhouse {

// FINAL would read every column, and few summaries are ever replaced.
std::vector<Summary> read_summaries(Client& client, const SummaryScan& scan) {
    const auto sql = fmt::format(
        "SELECT series, start, head, {}, {} FROM {} WHERE unit = {} AND start >= {} AND start < {} AND {} "
        "ORDER BY start, series, revision",
        scan.last_part >= Summary::brief ? "brief_part" : "'' AS no_brief",
        scan.last_part >= Summary::full ? "full_part" : "'' AS no_full", client.table(kSummaries), scan.unit,
        scan.range.since, scan.range.until, scan.series.empty() ? "1" : "series = " + literal(scan.series));
    std::vector<Summary> found;
    for (auto answer = client.select(sql); answer.has_more();) {
        const auto text = [&] { return std::string(answer.text()); };
        Summary summary{text(), scan.unit, answer.number(), {text(), text(), text()}};
        if (!found.empty() && found.back().start == summary.start && found.back().series == summary.series) {
            found.pop_back();
        }
        found.push_back(std::move(summary));
    }
    return found;
}

void insert_summaries(Client& client, std::span<const Summary> summaries) {
    auto columns = columns_of(kSummaries);
    const auto revision = wall_ns();
    for (const auto& [series, unit, start, parts] : summaries) {
        columns[0].add(unit);
        columns[1].add(series);
        columns[2].add(start);
        columns[3].add(start);
        columns[4].add(revision);
        for (std::size_t part = 0; part < parts.size(); ++part) {
            columns[5 + part].add(parts[part]);
        }
    }
    client.insert(kSummaries, columns, summaries.size());
}

}  // namespace inquest::clickhouse
