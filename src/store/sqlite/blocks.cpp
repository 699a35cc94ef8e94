#include "store/sqlite/blocks.h"

#include "base/bytes.h"
#include "base/identifier.h"
#include "core/block.h"
#include "store/sqlite/coverage.h"
#include "store/sqlite/schema.h"

namespace inquest {
namespace {

// Agents' batches wait meanwhile.
constexpr std::int64_t kLongestRollUpNs = kNsPerSecond / 4;

void count_bytes(Database& database, Seconds unit, std::int64_t more) {
    database.run("INSERT INTO facts VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = value + ?2",
                 unit_fact(kBytesFact, unit), more);
}

std::int64_t insert_block(Database& database, Seconds unit, Seconds start, const BlockOwner& owner, const Rows& rows) {
    const auto data = compress(encode_block(rows));
    database.run("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?)", unit, rows.dataset().name, start, owner.host,
                 Blob{data}, owner.run);
    const auto id = database.number("SELECT last_insert_rowid()");
    if (unit < kHour) {
        database.run("INSERT INTO unrolled VALUES (?, ?, ?)", unit, start, id);
    }
    count_bytes(database, unit, std::ssize(data) + kBlockOverheadBytes);
    return id;
}

void add_block(Database& database, Rows& sum, std::string_view data) {
    merge_stored_block(database, sum, data);
    cap_loosely(sum);
}

void roll_up_slot(Database& database, const Catalog& catalog, Seconds unit, TimeRange slot) {
    Database::Transaction transaction(database, true);
    std::map<std::pair<std::string, BlockOwner>, std::vector<std::pair<Seconds, std::int64_t>>> groups;
    for (auto found = database.query("SELECT dataset, host, run, u.start, block FROM unrolled u "
                                     "LEFT JOIN blocks b ON b.id = u.block "
                                     "WHERE u.unit = ? AND u.start >= ? AND u.start < ?",
                                     unit, slot.since, slot.until);
         found.next();) {
        groups[{std::string(found.text(0)), {std::string(found.text(1)), found.number(2)}}].emplace_back(
            found.number(3), found.number(4));
    }
    const auto stop_at_ns = monotonic_ns() + kLongestRollUpNs;
    for (const auto& [group, blocks] : groups) {
        if (const Dataset* dataset = catalog.find(group.first)) {
            Rows sum(*dataset);
            for (const auto& [start, id] : blocks) {
                if (auto block = database.query("SELECT data FROM blocks WHERE id = ?", id); block.next()) {
                    add_block(database, sum, block.text(0));
                }
            }
            insert_block(database, slot.length(), slot.since, group.second, capped(std::move(sum), dataset->max_rows));
        }
        for (const auto& [start, id] : blocks) {
            database.run("DELETE FROM unrolled WHERE (unit, start, block) = (?, ?, ?)", unit, start, id);
        }
        if (monotonic_ns() > stop_at_ns) {
            break;
        }
    }
    transaction.commit();
}

}  // namespace

BlockOwner BlockOwner::of(const std::string& host, const Origin& origin) {
    return {host, origin.run == kFormat1Run ? 0 : run_key(origin)};
}

std::int64_t run_key(const Origin& origin) {
    return static_cast<std::int64_t>(stable_hash(Cursor::record_id(origin)));
}

TimeRange insert_frame(Database& database, const BlockOwner& owner, const Frame& frame) {
    TimeRange ids;
    for (const auto& rows : frame.data) {
        if (!rows.empty()) {
            const auto id = insert_block(database, 1, frame.start, owner, rows);
            ids = {ids.length() == 0 ? id : ids.since, id + 1};
        }
    }
    for (const auto& covered : frame.coverage) {
        extend_coverage(database, owner.host, covered, frame.span);
    }
    return ids;
}

void merge_stored_block(const Database& database, Rows& target, std::string_view data, std::string_view host,
                        std::span<const Filter> filters) {
    std::string block;
    try {
        block = decompress(data, kMaxBlockBytes);
    } catch (const Error& error) {
        throw DamagedStore(database.path() + ": " + error.what());
    }
    try {
        merge_block(target, block, host, filters);
    } catch (const Error& error) {
        // Not the fault of whoever asked.
        throw Error(database.path() + ": " + error.what());
    }
}

// A run is known by its key alone, since a hub may have stored it under another name before.
Frame sum_blocks(Database& database, const Catalog& catalog, const BlockOwner& owner, TimeRange interval) {
    Frame sum{.start = interval.since, .span = interval.length()};
    const auto add_all = [&](Database::Cursor block) {
        while (block.next()) {
            if (const Dataset* dataset = catalog.find(block.text(0))) {
                add_block(database, sum.rows(*dataset), block.text(1));
            }
        }
    };
    for (const auto& [range, unit] : split_into_units(interval, 0)) {
        for (const auto* dataset : catalog.all()) {
            add_all(database.query(
                "SELECT dataset, data FROM blocks WHERE unit = ?1 AND dataset = ?6 AND start >= ?2 AND start < ?3 "
                "AND run = ?4 AND (run != 0 OR host = ?5)",
                unit, range.since, range.until, owner.run, owner.host, dataset->name));
        }
        for (Seconds finer = unit / 60; finer > 0; finer /= 60) {
            add_all(database.query(
                "SELECT dataset, data FROM unrolled u CROSS JOIN blocks b ON b.id = u.block "
                "WHERE u.unit = ?1 AND u.start >= ?2 AND u.start < ?3 AND run = ?4 AND (run != 0 OR host = ?5)",
                finer, range.since, range.until, owner.run, owner.host));
        }
    }
    return sum;
}

bool roll_up_some(Database& database, const Catalog& catalog, Seconds unit, TimeRange range) {
    const Seconds coarser = unit * 60;
    TimeRange slot;
    if (auto first = database.query("SELECT start FROM unrolled WHERE unit = ? AND start >= ? AND start < ? "
                                    "ORDER BY start LIMIT 1",
                                    unit, round_up(range.since, coarser), round_down(range.until, coarser));
        first.next()) {
        slot.since = round_down(first.number(0), coarser);
        slot.until = slot.since + coarser;
    }
    if (slot.length() > 0) {
        roll_up_slot(database, catalog, unit, slot);
    }
    return slot.length() > 0;
}

void delete_blocks(Database& database, const Catalog& catalog, Seconds unit, TimeRange range) {
    std::int64_t bytes = 0;
    for (const auto* dataset : catalog.all()) {
        bytes += database.number(
            "SELECT sum(length(data) + ?) FROM blocks WHERE unit = ? AND dataset = ? AND start >= ? AND start < ?",
            kBlockOverheadBytes, unit, dataset->name, range.since, range.until);
        database.run("DELETE FROM blocks WHERE unit = ? AND dataset = ? AND start >= ? AND start < ?", unit,
                     dataset->name, range.since, range.until);
    }
    count_bytes(database, unit, -bytes);
}

}  // namespace inquest
