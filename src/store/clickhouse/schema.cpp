#include "store/clickhouse/schema.h"

#include <set>
#include <thread>

#include <fmt/core.h>

#include "base/text.h"
#include "core/catalog.h"
#include "store/clickhouse/progress.h"
#include "store/clickhouse/views.h"

namespace inquest::clickhouse {
namespace {

constexpr std::int64_t kFormat = 1;
constexpr std::int64_t kWaitForTablesNs = 60 * kNsPerSecond;

struct Shape {
    std::string_view name;
    std::string version;  // Of two rows with one sorting key, the one with more of this stays.
    std::string layout;
    std::string sharding;
};

std::vector<Shape> shapes() {
    const auto by_unit = fmt::format("PARTITION BY (unit, intDiv(era, multiIf(unit = 1, {}, unit = 60, {}, {}))) ",
                                     partition_span(1), partition_span(kMinute), partition_span(kHour));
    // Merging a column at a time bounds the memory that rows of long arrays take.
    const auto* const large = " SETTINGS index_granularity = 64, vertical_merge_algorithm_min_rows_to_activate = 1024";
    return {{kBlocks, "era", by_unit + "ORDER BY (unit, dataset, lead_0, lead_1, start, host, origin, number)" + large,
             "host"},
            {kSummaries, "revision", by_unit + "ORDER BY (unit, series, start)" + large, "series"},
            {kReceipts, "era",
             fmt::format("PARTITION BY intDiv(era, {}) ORDER BY (unit, start, host, origin, number)", kDay), "host"},
            {kCoverage, "until", "ORDER BY (host, source, problem, resolution, since)", "host"},
            {kRecords, "revision", "ORDER BY (collection, id) SETTINGS index_granularity = 256", "collection"}};
}

std::size_t most(const Catalog& catalog, auto Dataset::* list) {
    std::size_t widest = 0;
    for (const auto* dataset : catalog.all()) {
        widest = std::max(widest, (dataset->*list).size());
    }
    return widest;
}

void check_cluster(Client& client) {
    const auto& name = client.config().cluster;
    std::vector<std::string> known;
    for (auto answer = client.select("SELECT cluster, min(replicas) FROM (SELECT cluster, count() AS replicas "
                                     "FROM system.clusters GROUP BY cluster, shard_num) GROUP BY cluster",
                                     kBrief);
         answer.has_more();) {
        known.emplace_back(answer.text());
        if (const auto replicas = answer.count(); known.back() == name) {
            client.set_replicated(replicas > 1);
            return;
        }
    }
    throw bad_input(fmt::format("ClickHouse has no cluster '{}'", name), suggest(name, known));
}

// "TABLE" and "TABLE.COLUMN".
std::set<std::string> present_names(Client& client) {
    std::set<std::string> names;
    for (auto answer = client.select(
             "SELECT table, name FROM system.columns WHERE database = " + literal(client.config().database), kBrief);
         answer.has_more();) {
        const std::string table(answer.text());
        names.insert({table, fmt::format("{}.{}", table, answer.text())});
    }
    return names;
}

struct Change {
    std::string before_cluster;
    std::string after_cluster;
};

void add_changes(std::vector<Change>& changes, const Client& client, const std::set<std::string>& present,
                 const Shape& shape, const std::string& name, const std::string& engine) {
    std::vector<std::string> missing;
    for (const auto& column : shape.name == kBlocks ? block_columns(client.catalog()) : columns_of(shape.name)) {
        if (!present.contains(name + "." + column.name())) {
            missing.push_back(column.name() + " " + column.type());
        }
    }
    if (!present.contains(name)) {
        changes.push_back({"CREATE TABLE IF NOT EXISTS " + client.table(name),
                           fmt::format("({}) ENGINE = {}", join(missing, ", "), engine)});
    } else if (!missing.empty()) {
        changes.push_back({"ALTER TABLE " + client.table(name), "ADD COLUMN " + join(missing, ", ADD COLUMN ")});
    }
}

std::vector<Change> changes_needed(const Client& client, const std::set<std::string>& present) {
    const auto& config = client.config();
    std::vector<Change> changes;
    if (present.empty()) {
        changes.push_back({fmt::format("CREATE DATABASE IF NOT EXISTS `{}`", config.database)});
    }
    for (const auto& shape : shapes()) {
        const std::string name(shape.name);
        if (config.cluster.empty()) {
            add_changes(changes, client, present, shape, name,
                        fmt::format("ReplacingMergeTree({}) {}", shape.version, shape.layout));
            continue;
        }
        add_changes(changes, client, present, shape, client.local_name(name),
                    fmt::format("ReplicatedReplacingMergeTree('/clickhouse/{}/{}/{{shard}}/{}', '{{replica}}', {}) {}",
                                config.cluster, config.database, name, shape.version, shape.layout));
        add_changes(changes, client, present, shape, name,
                    fmt::format("Distributed('{}', '{}', '{}', cityHash64({}))", config.cluster, config.database,
                                client.local_name(name), shape.sharding));
    }
    return changes;
}

void check_format(Client& client) {
    const auto progress = read_progress(client);
    if (progress.format > kFormat) {
        throw bad_input(fmt::format("the ClickHouse database '{}' has format {}, and this release reads format {}",
                                    client.config().database, progress.format, kFormat),
                        "use the release that wrote it, or a later one");
    }
}

void migrate(Client& client) {
    const auto present = present_names(client);
    const std::string records(kRecords);
    if (present.contains(records) && present.contains(records + "_local") == client.config().cluster.empty()) {
        throw bad_input(fmt::format("the ClickHouse database '{}' was made {} a cluster", client.config().database,
                                    client.config().cluster.empty() ? "for" : "without"),
                        "correct [store] cluster, or choose another database");
    }
    if (present.contains(records)) {
        check_format(client);
    }
    const auto changes = changes_needed(client, present);
    for (const auto& change : changes) {
        client.alter(change.before_cluster, change.after_cluster);
    }
    // The last table is the last to appear on each server, and reading it tries every shard.
    for (const auto deadline_ns = monotonic_ns() + kWaitForTablesNs; !changes.empty();) {
        try {
            if (!changes_needed(client, present_names(client)).empty()) {
                throw Error("ClickHouse has not made the tables",
                            "see its log: each server needs the macros "
                            "'shard' and 'replica', and <distributed_ddl>");
            }
            read_progress(client);
            return;
        } catch (const Error&) {
            if (monotonic_ns() > deadline_ns) {
                throw;
            }
            std::this_thread::sleep_for(std::chrono::milliseconds(200));
        }
    }
}

}  // namespace

std::size_t block::first_value(const Catalog& catalog) {
    return first_key + most(catalog, &Dataset::keys);
}

std::vector<Column> columns_of(std::string_view table) {
    if (table == kReceipts) {
        return {{"unit", "UInt64"},   {"start", "Int64"},   {"host", "String"},
                {"origin", "String"}, {"number", "UInt64"}, {"era", "UInt64"}};
    }
    if (table == kSummaries) {
        return {{"unit", "UInt64"},     {"series", "String"}, {"start", "Int64"},       {"era", "UInt64"},
                {"revision", "UInt64"}, {"head", "String"},   {"brief_part", "String"}, {"full_part", "String"}};
    }
    if (table == kCoverage) {
        return {{"host", "String"},      {"source", "String"}, {"problem", "String"},
                {"resolution", "Int64"}, {"since", "Int64"},   {"until", "UInt64"}};
    }
    return {{"collection", "String"}, {"id", "String"},       {"since", "Int64"},
            {"until", "Int64"},       {"revision", "UInt64"}, {"body", "String"}};
}

std::vector<Column> block_columns(const Catalog& catalog) {
    std::vector<Column> columns{{"unit", "UInt64"},
                                {"dataset", "String"},
                                {"lead_0", "String"},
                                {"lead_1", "String"},
                                {"start", "Int64"},
                                {"host", "String"},
                                {"origin", "String"},
                                {"number", "UInt64"},
                                {"era", "UInt64"},
                                {"size", "UInt64"},
                                {"buckets", "Array(Array(UInt64))"},
                                {"counts", "Array(Array(UInt64))"}};
    for (std::size_t key = 0; key < most(catalog, &Dataset::keys); ++key) {
        columns.emplace_back(fmt::format("key_{}", key), "Array(String)");
    }
    for (std::size_t measure = 0; measure < most(catalog, &Dataset::measures); ++measure) {
        columns.emplace_back(fmt::format("value_{}", measure), "Array(UInt64)");
    }
    return columns;
}

Seconds partition_span(Seconds unit) {
    return unit == 1 ? kHour : unit == kMinute ? kDay : 7 * kDay;
}

std::int64_t known_fields(const Catalog& catalog) {
    std::size_t fields = 0;
    for (const auto* dataset : catalog.all()) {
        fields += dataset->keys.size() + dataset->measures.size();
    }
    return static_cast<std::int64_t>(fields);
}

void prepare_schema(Client& client) {
    try {
        if (!client.config().cluster.empty()) {
            check_cluster(client);
        }
        migrate(client);
    } catch (const Refusal& refusal) {
        if (refusal.is_about_login()) {
            throw bad_input(refusal.what(), "check [store] user and password_file");
        }
        throw;
    }
    const auto progress = read_progress(client);
    advance(client, progress,
            {.format = kFormat,
             .fields = known_fields(client.catalog()),
             .instance = progress.instance == 0 ? INT64_MAX - wall_ns() : 0});
    prepare_views(client);
}

}  // namespace inquest::clickhouse
