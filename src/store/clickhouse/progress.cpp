#include "store/clickhouse/progress.h"

#include <array>

#include <fmt/core.h>

#include "store/clickhouse/schema.h"

namespace inquest::clickhouse {
namespace {

// A figure is the revision of a record.
constexpr std::string_view kProgressCollection = "clickhouse";
constexpr auto kFigures = std::to_array<std::pair<std::string_view, std::int64_t Progress::*>>({
    {"format", &Progress::format},
    {"fields", &Progress::fields},
    {"instance", &Progress::instance},
    {"sealed", &Progress::sealed},
    {"seconds_rolled", &Progress::seconds_rolled},
    {"minutes_rolled", &Progress::minutes_rolled},
    {"seconds_horizon", &Progress::seconds_horizon},
    {"minutes_horizon", &Progress::minutes_horizon},
    {"hours_horizon", &Progress::hours_horizon},
});

}  // namespace

void Progress::set(std::string_view name, std::int64_t value) {
    for (const auto& [known, figure] : kFigures) {
        if (known == name) {
            this->*figure = value;
        }
    }
}

std::string progress_sql(const Client& client) {
    return fmt::format("SELECT id, toInt64(max(revision)) AS figure FROM {} WHERE collection = '{}' GROUP BY id",
                       client.table(kRecords), kProgressCollection);
}

Progress read_progress(Client& client) {
    Progress progress;
    for (auto answer = client.select(progress_sql(client), kBrief); answer.has_more();) {
        const auto name = answer.text();
        progress.set(name, answer.number());
    }
    return progress;
}

Progress advance(Client& client, Progress known, const Progress& wanted) {
    std::vector<Record> records;
    for (const auto& [name, figure] : kFigures) {
        if (wanted.*figure > known.*figure) {
            known.*figure = wanted.*figure;
            records.push_back({std::string(kProgressCollection), std::string(name), kAllTime,
                               static_cast<std::uint64_t>(known.*figure)});
        }
    }
    insert_records(client, records);
    return known;
}

void insert_records(Client& client, std::span<const Record> records) {
    auto columns = columns_of(kRecords);
    for (const auto& record : records) {
        columns[0].add(record.collection);
        columns[1].add(record.id);
        columns[2].add(record.range.since);
        columns[3].add(record.range.until);
        columns[4].add(record.revision);
        columns[5].add(record.body);
    }
    client.insert(kRecords, columns, records.size());
}

}  // namespace inquest::clickhouse
