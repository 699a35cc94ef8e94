#include "store/sqlite/blocks.h"

#include "base/bytes.h"
#include "model/block.h"
#include "model/datasets.h"

namespace inquest {
namespace {

// How far past its limit of rows a sum may grow before it is capped on the way.
constexpr std::size_t kRollUpSlack = 8;

void roll_up_slot(Database& database, Seconds unit, TimeRange slot) {
    Database::Transaction transaction(database, true);
    std::map<std::pair<std::string, std::string>, std::vector<std::int64_t>> groups;
    for (auto found = database.query("SELECT dataset, host, id FROM unrolled u CROSS JOIN blocks b ON b.id = u.block "
                                     "WHERE u.unit = ? AND u.start >= ? AND u.start < ?",
                                     unit, slot.since, slot.until);
         found.next();) {
        groups[{std::string(found.text(0)), std::string(found.text(1))}].push_back(found.number(2));
    }
    for (const auto& [group, ids] : groups) {
        const Dataset* dataset = find_dataset(group.first);
        if (dataset == nullptr) {
            continue;
        }
        Rows sum(*dataset);
        for (const auto id : ids) {
            if (auto block = database.query("SELECT data FROM blocks WHERE id = ?", id); block.next()) {
                merge_stored_block(database, sum, block.text(0));
            }
            if (sum.size() > kRollUpSlack * dataset->max_rows) {
                sum = capped(std::move(sum), kRollUpSlack / 2 * dataset->max_rows);
            }
        }
        insert_block(database, slot.length(), slot.since, group.second, capped(std::move(sum), dataset->max_rows));
    }
    database.run("DELETE FROM unrolled WHERE unit = ? AND start >= ? AND start < ?", unit, slot.since, slot.until);
    transaction.commit();
}

}  // namespace

std::int64_t insert_block(Database& database, Seconds unit, Seconds start, std::string_view host, const Rows& rows) {
    database.run("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?)", unit, rows.dataset().name, start, host,
                 Blob{compress(encode_block(rows))});
    const auto id = database.number("SELECT last_insert_rowid()");
    if (unit < kHour) {
        database.run("INSERT INTO unrolled VALUES (?, ?, ?)", unit, start, id);
    }
    return id;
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

void roll_up(Database& database, Seconds unit, Seconds before) {
    const Seconds coarser = unit * 60;
    for (;;) {
        Seconds start = before;
        if (auto first = database.query("SELECT start FROM unrolled WHERE unit = ? ORDER BY start LIMIT 1", unit);
            first.next()) {
            start = round_down(first.number(0), coarser);
        }
        if (start + coarser > before) {
            return;
        }
        roll_up_slot(database, unit, {start, start + coarser});
    }
}

}  // namespace inquest
