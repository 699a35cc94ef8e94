#include "store/sqlite/postings.h"

#include <algorithm>
#include <map>

#include "store/sqlite/blocks.h"
#include "store/sqlite/schema.h"

namespace inquest {
namespace {

using HostSet = std::set<std::string>;

// Blocks of any unit. Until more than these are waiting, a scan looks through them itself.
constexpr std::int64_t kBlocksIndexedAtOnce = 2000;
constexpr std::int64_t kMostUnindexedBlocks = 100'000;

std::int64_t last_block(Database& database) {
    return database.number("SELECT max(id) FROM blocks");
}

void index_block(Database& database, const Dataset& dataset, Seconds start, std::string_view host,
                 std::string_view data) {
    Rows rows(dataset, dataset.indexed_keys);
    merge_stored_block(database, rows, data);
    for (std::size_t column = 0; column < rows.keys().size(); ++column) {
        for (Rows::TextId id = 0; id < rows.text_count(column); ++id) {
            database.run("INSERT OR IGNORE INTO postings VALUES (?, ?, ?, ?, ?)", dataset.name, rows.keys()[column],
                         rows.text(column, id), round_down(start, kDay), host);
        }
    }
}

std::map<Seconds, HostSet> hosts_by_day(Database& database, const Dataset& dataset, const Filter& filter,
                                        TimeRange range) {
    std::map<Seconds, HostSet> hosts;
    const auto add = [&](Database::Cursor row) {
        while (row.next()) {
            hosts[round_down(row.number(0), kDay)].emplace(row.text(1));
        }
    };
    const Seconds first_day = round_down(range.since, kDay);
    auto values = filter.values;
    // An hour that had too many rows has dropped names that its minutes still have.
    values.emplace_back(kOther);
    for (const auto& value : values) {
        add(database.query(
            "SELECT day, host FROM postings WHERE (dataset, key, value) = (?, ?, ?) AND day >= ? AND day < ?",
            dataset.name, filter.key, value, first_day, range.until));
    }
    for (const auto& prefix : filter.prefixes) {
        add(
            database.query("SELECT day, host FROM postings WHERE (dataset, key) = (?, ?) AND value >= ? AND value < ? "
                           "AND day >= ? AND day < ?",
                           dataset.name, filter.key, prefix, prefix + "\xff", first_day, range.until));
    }
    add(database.query("SELECT start, host FROM blocks NOT INDEXED WHERE id > ? AND unit = 3600 AND dataset = ?",
                       read_fact(database, kIndexedFact), dataset.name));
    return hosts;
}

// The start of the first hour in the range that is not wholly rolled up, or the range's end.
Seconds first_unrolled_hour(Database& database, TimeRange range) {
    Seconds first = range.until;
    for (const Seconds unit : {Seconds{1}, kMinute}) {
        if (auto row = database.query(
                "SELECT start FROM unrolled WHERE unit = ? AND start >= ? AND start < ? ORDER BY start LIMIT 1", unit,
                round_down(range.since, kHour), round_up(range.until, kHour));
            row.next()) {
            first = std::min(first, round_down(row.number(0), kHour));
        }
    }
    return first;
}

}  // namespace

bool index_some(Database& database, const Catalog& catalog) {
    const auto indexed = read_fact(database, kIndexedFact);
    if (last_block(database) < indexed + kBlocksIndexedAtOnce) {
        return false;
    }
    const auto stop_at_ns = monotonic_ns() + kNsPerSecond / 10;
    Database::Transaction transaction(database, true);
    std::int64_t reached = indexed;
    for (auto block =
             database.query("SELECT id, unit, dataset, start, host FROM blocks WHERE id > ? ORDER BY id", indexed);
         monotonic_ns() < stop_at_ns && block.next();) {
        reached = block.number(0);
        const Dataset* dataset = block.number(1) == kHour ? catalog.find(block.text(2)) : nullptr;
        if (dataset != nullptr && !dataset->indexed_keys.empty()) {
            auto data = database.query("SELECT data FROM blocks WHERE id = ?", reached);
            data.next();
            index_block(database, *dataset, block.number(3), block.text(4), data.text(0));
        }
    }
    write_fact(database, kIndexedFact, reached);
    transaction.commit();
    return true;
}

std::vector<HostsInRange> hosts_to_read(Database& database, const Scan& scan, TimeRange range) {
    constexpr Seconds kLongestRange = 2000 * kDay;
    const auto by_host = std::ranges::find_if(
        scan.where, [](const Filter& filter) { return filter.key == kHostKey && filter.prefixes.empty(); });
    const auto by_key = std::ranges::find_if(scan.where, [&](const Filter& filter) {
        return std::ranges::count(scan.dataset->indexed_keys, filter.key) > 0;
    });
    if ((by_host == scan.where.end() && by_key == scan.where.end()) || !is_migrated(database)) {
        return {{range}};
    }
    if (by_host != scan.where.end()) {
        return {{range, HostSet(by_host->values.begin(), by_host->values.end())}};
    }
    if (range.length() > kLongestRange ||
        last_block(database) > read_fact(database, kIndexedFact) + kMostUnindexedBlocks) {
        return {{range}};
    }
    auto hosts = hosts_by_day(database, *scan.dataset, *by_key, range);
    std::vector<HostsInRange> parts;
    for (; range.length() > 0; range.since = parts.back().range.until) {
        const Seconds day = round_down(range.since, kDay);
        const Seconds unrolled = first_unrolled_hour(database, range);
        if (unrolled <= range.since) {
            parts.push_back({{range.since, std::min(range.until, unrolled + kHour)}});
        } else {
            parts.push_back({{range.since, std::min(unrolled, day + kDay)}, hosts[day]});
        }
    }
    return parts;
}

}  // namespace inquest
