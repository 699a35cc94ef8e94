#include "core/query_kind.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"
#include "core/job_arrays.h"

namespace inquest {

Table answer(const std::vector<QueryKind>& kinds, const Query& query, const History& history, const Config& config) {
    const auto kind = std::find_if(kinds.begin(), kinds.end(), [&](const auto& k) { return k.name == query.command; });
    if (kind == kinds.end()) {
        throw bad_input(fmt::format("there is no query '{}'", query.command));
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
    job_arrays::add_tasks(asked.where, history, query.range);
    return kind->answer({asked, history, config});
}

}  // namespace inquest
