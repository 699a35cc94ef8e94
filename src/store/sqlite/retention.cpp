#include "store/sqlite/retention.h"

#include "model/datasets.h"
#include "store/sqlite/blocks.h"
#include "store/sqlite/schema.h"

namespace inquest {
namespace {

// A horizon is a whole number of the next unit, which answers for the time before it.
Seconds horizon_step(Seconds unit) {
    return std::min(unit * 60, kHour);
}

std::optional<Seconds> oldest_block(Database& database, Seconds unit) {
    std::optional<Seconds> oldest;
    for (const auto* dataset : all_datasets()) {
        auto first = database.query("SELECT start FROM blocks WHERE unit = ? AND dataset = ? ORDER BY start LIMIT 1",
                                    unit, dataset->name);
        if (first.next()) {
            oldest = std::min(oldest.value_or(first.number(0)), first.number(0));
        }
    }
    return oldest;
}

// Frames are sent on in the order of their ids, so they go in that order too. One from a clock that was far ahead
// does not keep all after it.
void delete_frames_before(Database& database, Seconds horizon, Seconds now) {
    database.run(
        "DELETE FROM frames WHERE id < coalesce((SELECT id FROM frames WHERE start BETWEEN ?1 AND ?2 ORDER BY id "
        "LIMIT 1), (SELECT id FROM frames WHERE start >= ?1 ORDER BY id LIMIT 1), 9223372036854775807)",
        horizon, now + kDay);
}

void delete_before(Database& database, Seconds unit, Seconds horizon, Seconds now) {
    if (unit > 1) {
        delete_before(database, unit / 60, horizon, now);
    }
    if (unit < kHour) {
        roll_up(database, unit, horizon);
    }
    Database::Transaction transaction(database, true);
    std::int64_t deleted = 0;
    for (const auto* dataset : all_datasets()) {
        database.run("DELETE FROM blocks WHERE unit = ? AND dataset = ? AND start < ?", unit, dataset->name, horizon);
        deleted += database.changes();
    }
    if (deleted > 0) {
        write_fact(database, horizon_fact(unit), std::max(horizon, read_fact(database, horizon_fact(unit))));
    }
    if (unit == 1) {
        delete_frames_before(database, horizon, now);
    } else if (unit == kHour) {
        database.run("DELETE FROM records WHERE until <= ?", horizon);
        database.run("DELETE FROM coverage WHERE until <= ?", horizon);
        database.run("UPDATE OR REPLACE coverage SET since = ?1 WHERE since < ?1", horizon);
    }
    transaction.commit();
}

std::uint64_t used_bytes(Database& database) {
    return (database.number("PRAGMA page_count") - database.number("PRAGMA freelist_count")) *
           database.number("PRAGMA page_size");
}

// Deletes a twentieth of the time that the finest unit with something to spare still holds.
bool give_up_oldest(Database& database, Seconds now) {
    for (const Seconds unit : {Seconds{1}, kMinute, kHour}) {
        const Seconds step = horizon_step(unit);
        if (const auto oldest = oldest_block(database, unit); oldest && *oldest < round_down(now, step)) {
            const Seconds horizon = round_down(*oldest + (now - *oldest) / 20, step) + step;
            delete_before(database, unit, std::min(horizon, round_down(now, step)), now);
            return true;
        }
    }
    return false;
}

}  // namespace

void apply_retention(Database& database, const Retention& retention, Seconds now) {
    for (const auto& [unit, keep] :
         {std::pair{Seconds{1}, retention.seconds}, {kMinute, retention.minutes}, {kHour, retention.hours}}) {
        const Seconds horizon = round_down(now - keep, horizon_step(unit));
        if (oldest_block(database, unit).value_or(horizon) < horizon) {
            delete_before(database, unit, horizon, now);
        }
    }
    while (used_bytes(database) > retention.max_bytes && give_up_oldest(database, now)) {
    }
    // Free pages are used again, so they go back to the file system only when the file is too large.
    if (static_cast<std::uint64_t>(database.number("PRAGMA page_count") * database.number("PRAGMA page_size")) >
        retention.max_bytes) {
        database.run("PRAGMA incremental_vacuum");
        database.run("PRAGMA wal_checkpoint(PASSIVE)");
    }
}

}  // namespace inquest
