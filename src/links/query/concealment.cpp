#include "links/query/concealment.h"

#include <algorithm>

#include "teams/owner_fields.h"

namespace inquest {
namespace {

// An own row's far end may be another team's program.
Rows concealed(const Rows& rows, const std::vector<Condition>& where, const std::vector<DerivedField>& fields) {
    const auto is_public = [](std::string_view key) { return key == "site" || key == "dscp" || key == "class"; };
    const auto is_of_far_end = [](std::string_view key) {
        return key == "peer_program" || key == "peer_service" || key == "publisher";
    };
    const auto& keys = rows.keys();
    auto own = regroup(rows, keys, where, fields);
    const auto own_count = own.size();
    Rows result(rows.dataset(), keys);
    std::vector<std::string_view> texts(keys.size());
    for (std::size_t row = 0; row < rows.size(); ++row) {
        for (std::size_t column = 0; column < keys.size(); ++column) {
            texts[column] = rows.key(row, column);
        }
        const bool is_own = own.row(texts) < own_count;
        for (std::size_t column = 0; column < keys.size(); ++column) {
            if (is_own ? is_of_far_end(keys[column]) && !texts[column].empty() : !is_public(keys[column])) {
                // Whatever has a service is taken for one.
                texts[column] = keys[column] == "service" || keys[column] == "unwatched_peer" ? "" : kOthers;
            }
        }
        result.add(result.row(texts), rows, row);
    }
    return result;
}

}  // namespace

void conceal(LinkReport& report, const Limit& limit, const Config& config) {
    const auto fields = limit_fields(limit.whole, config, report.watch.range, ledger::entries().keys);
    for (auto& [start, period] : report.periods) {
        period.entries = concealed(period.entries, limit.where, fields);
        period.uncounted = concealed(period.uncounted, limit.where, fields);
    }
    const auto of_subscribers = limit_fields(limit.whole, config, report.watch.range, report.subscribers.keys());
    report.subscribers =
        concealed(regroup(report.subscribers, report.subscribers.keys(), limit.where, of_subscribers), {}, {});
    report.unwatched.reset();
    report.notes.clear();
    conceal_reasons(report.gaps);
}

void conceal_reasons(std::vector<Gap>& gaps) {
    for (auto& gap : gaps) {
        gap.source = gap.source.starts_with("service:") ? "service:*" : gap.source;
        gap.reason = gap.source.starts_with("switch:") ? gap.reason : "it was not watched, or only in part";
    }
}

}  // namespace inquest
