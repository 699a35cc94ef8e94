#include "core/query_kind.h"

#include <algorithm>

#include <fmt/core.h>
#include <utility>

#include "base/error.h"
#include "core/job_data.h"

namespace inquest {

TimeRange last_days(const Query& query, Seconds days) {
    return {std::max<Seconds>(0, round_down(std::min(query.range.until, query.now) - days * kDay, kHour)),
            query.range.until};
}

Query parse_query(const QueryKind& kind, const Parameters& parameters, Seconds now, bool local_zone) {
    auto query = parse_query(kind.name, parameters, now);
    const bool chooses_range =
        kind.usual_range && std::ranges::count(parameters, "since", &Parameters::value_type::first) == 0;
    if (local_zone && (kind.usual_range || query.every > 0)) {
        constexpr Seconds kOldestHistory = 3650 * kDay;
        const Seconds since = chooses_range ? now - kOldestHistory : query.range.since - query.every;
        query.utc_offsets =
            UtcOffsets::of_local_zone({std::max<Seconds>(0, since), std::min(query.range.until, now + kDay)});
    }
    if (chooses_range) {
        query.range = kind.usual_range(query);
    }
    return query;
}

const QueryKind& kind_named(const std::vector<QueryKind>& kinds, const std::string& command) {
    const auto kind = std::ranges::find(kinds, command, &QueryKind::name);
    if (kind == kinds.end()) {
        throw bad_input(fmt::format("there is no query '{}'", command));
    }
    return *kind;
}

Table answer(const std::vector<QueryKind>& kinds, const Query& query, const History& history, const Config& config) {
    const auto* kind = &kind_named(kinds, query.command);
    if (!query.seen_by.empty() && history.limit() == nullptr) {
        throw Error("this history cannot be limited to a reader");
    }
    for (const auto& given : query.options) {
        if (std::none_of(kind->options.begin(), kind->options.end(),
                         [&](const auto& o) { return o.name == given.first; })) {
            throw bad_input(fmt::format("{} has no option '{}'", kind->name, given.first));
        }
    }
    if (kind->subject.empty() != query.subject.empty()) {
        throw bad_input(kind->subject.empty() ? kind->name + " takes no subject"
                                              : kind->name + " needs " + kind->subject);
    }
    auto asked = query;
    jobs::add_tasks(asked.where, history, query.range);
    // Of a series, --sort only chooses which keys are named.
    const Paging& paging = query.paging;
    if (!paging.is_asked() || (query.every > 0 && paging == Paging{paging.sort})) {
        return kind->answer({asked, history, config});
    }
    asked.paging.rows = std::exchange(asked.limit, 0);
    return paged(kind->answer({asked, history, config}), asked.paging);
}

}  // namespace inquest
