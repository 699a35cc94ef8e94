#include "io/rules/rules.h"

#include <algorithm>

#include "alerting/evidence.h"
#include "core/own_host.h"
#include "io/query/neighbours.h"
#include "io/query/storage.h"
#include "io/rules/cause.h"
#include "io/rules/second.h"

namespace inquest {
namespace {

void watch_storage(Round& round) {
    const auto& host = round.duties.own_host;
    if (host.empty()) {
        return;
    }
    Seconds& reached = round.progress.of("storage", round.now - Round::kLongestCatchUp, round.now);
    auto coverage = round.history.coverage({reached, round.now + 1});
    std::erase_if(coverage,
                  [](const Coverage& each) { return each.source != io::kRpcSource && !io::protocol_of(each.source); });
    TimeRange range{reached, reached};
    bool is_watched = false;
    for (const auto& interval : coverage) {
        range.until = std::clamp(interval.range.until, range.until, round.now);
        is_watched = is_watched || (interval.problem.empty() && interval.range.until > reached);
    }
    if (!is_watched || range.length() <= 0) {
        reached = range.until;
        return;
    }
    auto requests = select_requests(
        round.history, round.config,
        {.range = range, .step = 1, .by = {"server", "tenant", "op", "error"}, .where = {{"server", "(*", true}}});
    auto calls = select(round.history, {.dataset = &io::connections(),
                                        .range = range,
                                        .step = 1,
                                        .by = {"server", "program"},
                                        .where = {{"server", "(*", true}}});
    for (; reached < range.until; ++reached) {
        const auto rows_of = [&](Scanned& scanned, const Dataset& dataset) -> const Rows& {
            if (scanned.step != 1 || watched_seconds(coverage, kAnyProtocol, {reached, reached + 1}) == 0) {
                scanned.steps.erase(reached);
            }
            return scanned.steps.try_emplace(reached, dataset, scanned.keys).first->second;
        };
        const StorageSecond second{round, host, reached, rows_of(requests, io::requests()),
                                   rows_of(calls, io::connections())};
        judge_outages(second);
        judge_shifts(second);
        round.alerts.close_lapsed(kStorageKeys, reached);
    }
    follow_open_findings(round, host, range);
}

void add_other_clients(Round& round, Finding& finding, const Finding& report, const std::string& host) {
    // The agent could not see the server's other clients.
    const auto server = report.only("server");
    const auto state = Evidence::parse(report.evidence).value("state", std::string(rpc::kUncertain));
    if ((report.kind == "latency" || report.kind == "iops") && !server.empty() && !is_on_own_host(server) &&
        io::may_come_from_load(state) && report.only("cause") != "queue" &&
        report.detected_at - report.started_at < kHour) {
        add_neighbours(finding, round, server, {report.started_at, std::max(report.started_at, report.detected_at) + 1},
                       {{"host", host, true}}, "Load rose elsewhere");
    }
}

}  // namespace

Rule storage_rule() {
    return {watch_storage, add_other_clients};
}

}  // namespace inquest
