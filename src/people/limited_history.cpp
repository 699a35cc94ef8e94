#include "people/limited_history.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"
#include "core/address_data.h"
#include "core/agents.h"
#include "core/health_data.h"
#include "core/retirement.h"
#include "io/model/datasets.h"
#include "io/model/protocols.h"
#include "people/limited_finding.h"
#include "teams/owner_fields.h"
#include "teams/teams.h"
#include "teams/tenants.h"

namespace inquest {
namespace {

bool has_owners(const Dataset& dataset) {
    return std::ranges::all_of(std::array{"user", "uid", "job"},
                               [&](const char* key) { return std::ranges::count(dataset.keys, key) > 0; });
}

// They are about hosts and their connections. Aliases only translate the names in rows that have passed.
bool is_public(const Dataset* dataset) {
    return std::ranges::count(
               std::array{&addresses::dataset(), &aliases::dataset(), &losses::dataset(), &io::connections()},
               dataset) > 0;
}

Error refusal_of(std::string_view what) {
    return bad_input(fmt::format("a limited reader may not read '{}'", what));
}

}  // namespace

Scanned LimitedHistory::scan(const Scan& scan) const {
    if (is_public(scan.dataset)) {
        return limit_.whole.scan(scan);
    }
    if (!has_owners(*scan.dataset)) {
        throw refusal_of(scan.dataset->name);
    }
    return select_by_owner(limit_.whole, config_,
                           {.dataset = scan.dataset,
                            .range = scan.range,
                            .step = scan.step,
                            .by = scan.by,
                            .where = limit_.where,
                            .derived = {tenant_field(config_, scan.dataset->keys)},
                            .filters = scan.where,
                            .max_bytes = scan.max_bytes});
}

// A probe's complaint may name the program or the file that it could not follow.
std::vector<Coverage> LimitedHistory::coverage(TimeRange range) const {
    auto all = limit_.whole.coverage(range);
    for (auto& interval : all) {
        if (!interval.problem.empty() && interval.problem != io::kNoNfsClient) {
            interval.problem = "the agent could not watch all of it";
        }
    }
    return all;
}

std::vector<Record> LimitedHistory::records(std::string_view collection, TimeRange range) const {
    if (collection == kAgentRecords || collection == kRetiredRecords) {
        return limit_.whole.records(collection, range);
    }
    if (collection != kFindingRecords) {
        throw refusal_of(collection);
    }
    std::vector<Record> records;
    for (const auto& finding : read_findings(limit_.whole, range)) {
        checkpoint();
        if (const auto own = limited(finding, limit_, config_)) {
            records.push_back(to_record(*own));
        }
    }
    return records;
}

std::vector<Summary> LimitedHistory::summaries(const SummaryScan& /*scan*/) const {
    throw refusal_of("summaries");
}

Table answer_for_reader(const std::vector<QueryKind>& kinds, const Query& query, const History& history,
                        const Config& config) {
    if (query.seen_by.empty()) {
        return answer(kinds, query, history, config);
    }
    check_audience(query.seen_by);
    if (!kind_named(kinds, query.command).can_be_limited) {
        throw refusal_of(query.command);
    }
    auto table = answer(kinds, query, LimitedHistory(history, config, query.seen_by), config);
    std::vector<std::string> limits;
    std::ranges::transform(query.seen_by, std::back_inserter(limits), &Condition::text);
    table.notes.push_back(fmt::format("this names only the users, jobs and files of {}", join(limits, " and ")));
    return table;
}

}  // namespace inquest
