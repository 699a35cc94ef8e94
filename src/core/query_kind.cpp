#include "core/query_kind.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"
#include "io/query/compare.h"
#include "fleet/findings.h"
#include "fleet/hosts.h"
#include "io/query/latency.h"
#include "links/query/links.h"
#include "slo/sla.h"
#include "io/query/storage.h"
#include "traffic/who.h"
#include "io/query/why.h"

namespace inquest {

const std::vector<QueryKind>& query_kinds() {
    static const std::vector<QueryKind> kinds{
        who_query(), links_query(), explain_query(), interfaces_query(), nfs_query(), latency_query(),
        rpc_query(), why_query(),   hosts_query(),   findings_query(),   sla_query(), compare_query(),
    };
    return kinds;
}

Table answer(const Query& query, const History& history, const Config& config) {
    const auto& kinds = query_kinds();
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
    return kind->answer({query, history, config});
}

}  // namespace inquest
