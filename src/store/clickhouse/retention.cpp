#include <fmt/core.h>

#include "base/text.h"
#include "store/clickhouse/maintenance.h"
#include "store/clickhouse/schema.h"

namespace inquest::clickhouse {
namespace {

// A retry is known by its receipt, and an agent may have been switched off for long.
constexpr Seconds kLeastReceiptLife = 30 * kDay;

constexpr int kRecordsDeletedAtOnce = 1000;

bool has_rows(Client& client, std::string_view table, const std::string& condition) {
    return client.select(fmt::format("SELECT host FROM {} WHERE {} LIMIT 1", client.table(table), condition))
        .has_more();
}

// `prefix` is what the partition's key has before the number of the span.
void drop_windows(Client& client, std::string_view table, const std::string& condition, Seconds span, Seconds before,
                  const std::string& prefix) {
    for (auto answer =
             client.select(fmt::format("SELECT DISTINCT toInt64(intDiv(era, {})) FROM {} WHERE {} AND era < {}", span,
                                       client.table(table), condition, round_down(std::max<Seconds>(before, 0), span)));
         answer.has_more();) {
        client.alter("ALTER TABLE " + client.local_table(table),
                     fmt::format("DROP PARTITION tuple({}{})", prefix, answer.number()));
    }
}

// By name and revision: an earlier revision with a later end must not outlive the one that replaced it.
void delete_records(Client& client, Seconds horizon) {
    std::vector<std::string> doomed;
    for (auto answer =
             client.select(fmt::format("SELECT collection, id, revision FROM {} FINAL WHERE until <= {} LIMIT {}",
                                       client.table(kRecords), horizon, kRecordsDeletedAtOnce));
         answer.has_more();) {
        const auto collection = literal(answer.text());
        const auto id = literal(answer.text());
        doomed.push_back(fmt::format("collection = {} AND id = {} AND revision <= {}", collection, id, answer.count()));
    }
    if (!doomed.empty()) {
        client.alter("ALTER TABLE " + client.local_table(kRecords), "DELETE WHERE " + join(doomed, " OR "));
    }
}

}  // namespace

void apply_retention(Client& client, Progress progress, const PerUnit<Seconds>& before, Seconds now) {
    Progress wanted;
    for (const Seconds unit : kUnits) {
        // By the horizon of the round before, which every scan that is running has seen.
        const Seconds unread = std::min(progress.horizon(unit), unit < kHour ? progress.rolled(unit) : now);
        drop_windows(client, kBlocks, fmt::format("unit = {}", unit), partition_span(unit), unread,
                     fmt::format("{}, ", unit));

        drop_windows(client, kSummaries, fmt::format("unit = {}", unit), partition_span(unit), progress.horizon(unit),
                     fmt::format("{}, ", unit));
        // A horizon is a whole number of the next unit. It moves only if there is something behind it.
        const Seconds horizon = round_down(before[unit], std::min(unit * 60, kHour));
        if (horizon > progress.horizon(unit) &&
            has_rows(client, kBlocks, fmt::format("unit <= {} AND start < {}", std::max(unit, kMinute), horizon))) {
            wanted.horizon(unit) = horizon;
        }
    }
    if (wanted.hours_horizon > 0) {
        delete_records(client, wanted.hours_horizon);
        if (const auto ended = fmt::format("until <= {}", wanted.hours_horizon); has_rows(client, kCoverage, ended)) {
            client.alter("ALTER TABLE " + client.local_table(kCoverage), "DELETE WHERE " + ended);
        }
    }
    drop_windows(client, kReceipts, "1", kDay,
                 std::min({before.minutes, now - kLeastReceiptLife, progress.minutes_rolled}), "");
    advance(client, progress, wanted);
}

}  // namespace inquest::clickhouse
