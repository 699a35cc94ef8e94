#include "fleet/findings.h"

#include <algorithm>

#include <fmt/core.h>

#include "alerting/detect/finding.h"
#include "base/error.h"
#include "core/select.h"
#include "core/tabulate.h"
#include "core/unmatched.h"
#include "teams/owner_fields.h"

namespace inquest {
namespace {

const std::vector<std::string>& finding_fields() {
    static const std::vector<std::string> fields =
        with_owner_fields({"id", "kind", "severity", "state", "subject", "cause", "host", "tenant", "server", "link",
                           "service", "user", "job", "sla"});
    return fields;
}

// How many findings there are of each kind, say.
Table count_findings(const std::vector<Finding>& findings, const std::vector<std::string>& by) {
    Table table;
    for (const auto& field : by) {
        table.columns.push_back({field});
    }
    table.columns.push_back({"findings", Column::Kind::count});
    std::map<std::vector<Cell>, std::int64_t> counts;
    for (const auto& finding : findings) {
        std::vector<Cell> key;
        for (const auto& field : by) {
            const auto text = join(names_in(finding, field), ", ");
            key.push_back(text.empty() ? Cell{} : Cell(text));
        }
        ++counts[key];
    }
    for (const auto& [key, count] : counts) {
        table.rows.emplace_back(key).emplace_back(count);
    }
    std::stable_sort(table.rows.begin(), table.rows.end(),
                     [](const auto& a, const auto& b) { return a.back() > b.back(); });
    return table;
}

Table answer_findings(const QueryInput& input, const HostSources& sources, OwnerLookUp look_up) {
    const Query& query = input.query;
    check_fields(query.by, query.where, finding_fields());
    if (query.every > 0) {
        throw bad_input("findings are not a series", "leave out --every");
    }
    check_values(query.where, "severity", {std::string(kPage), std::string(kNotice)});
    check_values(query.where, "state", {"open", "closed"});
    auto findings = read_findings(input.history, query.range);
    if (auto fields = fields_in(query.by, query.where); std::ranges::any_of(fields, is_owner_field)) {
        std::erase_if(fields, std::not_fn(is_owner_field));
        std::ranges::for_each(findings,
                              [&](Finding& finding) { look_up(finding, fields, input.history, input.config); });
    }
    std::map<std::string, Texts> unfiltered;
    for (const auto& condition : query.where) {
        for (const auto& finding : findings) {
            const auto names = names_in(finding, condition.field);
            unfiltered[condition.field].insert(names.begin(), names.end());
        }
    }
    std::erase_if(findings, [&](const Finding& finding) {
        return !std::all_of(query.where.begin(), query.where.end(),
                            [&](const Condition& condition) { return matches(finding, condition); });
    });
    // Open ones first, so that a limit never hides trouble that is still going on.
    std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
        return std::pair(!a.ended_at, a.detected_at) > std::pair(!b.ended_at, b.detected_at);
    });

    const auto shown = query.limit == 0 ? findings.size() : std::min(query.limit, findings.size());
    auto table =
        query.by.empty() ? findings_table(std::span(findings).first(shown)) : count_findings(findings, query.by);
    table.range = query.range;
    note_unmatched(table, query.where, !findings.empty(), [&](const std::string& field) { return unfiltered[field]; });
    if (query.by.empty() && shown < findings.size()) {
        table.notes.push_back(
            fmt::format("{} older findings are left out; --limit 0 lists all", findings.size() - shown));
    }
    const auto count = [&](const char* name, auto holds) {
        table.summary.push_back({{name, Column::Kind::count}, std::count_if(findings.begin(), findings.end(), holds)});
    };
    count("open", [](const Finding& finding) { return !finding.ended_at; });
    count("pages", [](const Finding& finding) { return finding.severity == kPage; });
    count("notices", [](const Finding& finding) { return finding.severity == kNotice; });

    // A fleet that has never had one of the sources is not blind to it, as long as it has another.
    const auto coverage = input.history.coverage(query.range);
    const auto is_watched = [&](const std::string& source) {
        return watched_seconds(coverage, source, query.range) > 0;
    };
    const bool expects_first = std::ranges::none_of(sources, is_watched) ||
                               std::ranges::count(coverage, sources.front(), &Coverage::source) > 0;
    for (const auto& source : sources) {
        if (is_watched(source) || (source == sources.front() && expects_first)) {
            add_caveats(table, input, source);
        }
    }
    return table;
}

}  // namespace

QueryKind findings_query(const HostSources& sources, OwnerLookUp look_up) {
    return {.name = "findings",
            .summary = "Problems that inquest detected, with their evidence",
            .fields = finding_fields(),
            .can_be_limited = true,
            .answer = [sources, look_up](const QueryInput& input) { return answer_findings(input, sources, look_up); }};
}

}  // namespace inquest
