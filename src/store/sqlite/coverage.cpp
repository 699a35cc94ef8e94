#include "store/sqlite/coverage.h"

#include <set>

#include "base/range_set.h"
#include "core/gaps.h"
#include "store/sqlite/schema.h"

namespace inquest {
namespace {

std::vector<Coverage> without_repaired_gaps(std::vector<Coverage> all) {
    std::map<std::string, RangeSet> repaired;
    for (const auto& interval : all) {
        if (interval.source == kRepairedSource) {
            repaired[interval.host].add(interval.range);
        }
    }
    if (repaired.empty()) {
        return all;
    }
    std::vector<Coverage> left;
    for (auto& interval : all) {
        RangeSet times(interval.source == kRepairedSource ? TimeRange{} : interval.range);
        if (interval.problem == kDamageProblem) {
            times.remove(repaired[interval.host]);
        }
        for (const auto range : times.ranges()) {
            left.push_back(interval);
            left.back().range = range;
        }
    }
    return left;
}

}  // namespace

void extend_coverage(Database& database, std::string_view host, const Coverage& interval, Seconds resolution) {
    database.run(
        "UPDATE coverage SET until = max(until, ?6) WHERE (host, source, problem, resolution) = (?1, ?2, ?3, ?4) "
        "AND until >= ?5 AND since = (SELECT max(since) FROM coverage "
        "WHERE (host, source, problem, resolution) = (?1, ?2, ?3, ?4) AND since <= ?5)",
        host, interval.source, interval.problem, resolution, interval.range.since, interval.range.until);
    if (database.changes() == 0) {
        database.run("INSERT INTO coverage VALUES (?, ?, ?, ?, ?, ?)", host, interval.source, interval.problem,
                     resolution, interval.range.since, interval.range.until);
    }
}

void coarsen_coverage(Database& database, TimeRange range, Seconds resolution) {
    for (auto interval : read_coverage(database, range)) {
        if (interval.problem.empty() && interval.resolution < resolution && interval.range.overlaps(range)) {
            interval.range = {std::max(interval.range.since, range.since), std::min(interval.range.until, range.until)};
            extend_coverage(database, interval.host, interval, resolution);
        }
    }
}

std::vector<Coverage> read_coverage(Database& database, TimeRange range) {
    // The last two parts find their rows by SQLite's rule that bare columns come from the row with the max or the min.
    std::vector<Coverage> all;
    for (auto row = database.query(
             "SELECT source, since, until, problem, host, resolution FROM coverage WHERE until >= ?1 AND since <= ?2 "
             "UNION ALL SELECT source, since, max(until), problem, host, resolution FROM coverage WHERE until < ?1 "
             "GROUP BY host, source "
             "UNION ALL SELECT source, min(since), until, problem, host, resolution FROM coverage WHERE since > ?2 "
             "GROUP BY host, source",
             range.since, range.until);
         row.next();) {
        all.push_back({std::string(row.text(0)),
                       {row.number(1), row.number(2)},
                       std::string(row.text(3)),
                       std::string(row.text(4)),
                       row.number(5)});
    }
    if (const Seconds damaged_until = read_fact(database, kDamagedUntilFact); range.since < damaged_until) {
        std::set<std::pair<std::string, std::string>> watchers;
        for (const auto& interval : all) {
            if (interval.source != kRepairedSource) {
                watchers.emplace(interval.host, interval.source);
            }
        }
        for (const auto& [host, source] : watchers) {
            all.push_back({source, {0, damaged_until}, std::string(kDamageProblem), host});
        }
    }
    return coverage_around(without_repaired_gaps(std::move(all)), range);
}

}  // namespace inquest
