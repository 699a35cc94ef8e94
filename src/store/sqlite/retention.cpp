#include "store/sqlite/retention.h"

#include <algorithm>

#include "store/sqlite/blocks.h"
#include "store/sqlite/coverage.h"
#include "store/sqlite/run_log.h"
#include "store/sqlite/schema.h"

namespace inquest {
namespace {

// In a full store, seconds and minutes each keep one part in this many before a coarser unit is cut.
constexpr std::int64_t kSharesOfSize = 5;

constexpr const char* kVacuumStep = "PRAGMA incremental_vacuum(5000)";

// A horizon is a whole number of the next unit, which answers for the time before it.
Seconds horizon_step(Seconds unit) {
    return std::min(unit * 60, kHour);
}

void move_horizon(Database& database, Seconds unit, Seconds horizon) {
    raise_fact(database, unit_fact(kHorizonFact, unit), horizon);
    if (unit == kHour) {
        database.run("DELETE FROM records WHERE until <= ?", horizon);
        database.run("DELETE FROM coverage WHERE until <= ?", horizon);
        database.run("DELETE FROM postings WHERE day <= ?", horizon - kDay);
        database.run("UPDATE OR REPLACE coverage SET since = ?1 WHERE since < ?1", horizon);
    }
}

// One step towards having nothing of this unit or a finer one in the range. Returns false once that is so.
// A range that does not begin at 0 lies after time that stays, so no horizon can stand for it.
bool delete_some(Database& database, const Catalog& catalog, Seconds unit, TimeRange range) {
    if (unit > 1 && delete_some(database, catalog, unit / 60, range)) {
        return true;
    }
    const auto first = first_start(database, catalog, unit, range);
    if (!first) {
        return false;
    }
    const Seconds at_once = unit == kHour ? kDay : horizon_step(unit);
    TimeRange slice{range.since, std::min(round_down(*first, at_once) + at_once, range.until)};
    if (unit < kHour && roll_up_some(database, catalog, unit, slice)) {
        return true;
    }
    Database::Transaction transaction(database, true);
    delete_blocks(database, catalog, unit, slice);
    retire_entries(database, unit, slice);
    database.run("DELETE FROM summaries WHERE unit = ? AND start >= ? AND start < ?", unit, slice.since, slice.until);
    raise_fact(database, unit_fact(kDeletedFact, unit), slice.until);
    if (range.since > 0) {
        coarsen_coverage(database, {round_down(*first, at_once), slice.until}, horizon_step(unit));
    } else {
        move_horizon(database, unit, first_start(database, catalog, unit, range) ? slice.until : range.until);
    }
    transaction.commit();
    return true;
}

// A horizon that was set while the clock was far ahead would hide the seconds of today.
bool bring_horizons_back(Database& database, Seconds now) {
    for (const Seconds unit : {Seconds{1}, kMinute}) {
        const auto fact = unit_fact(kHorizonFact, unit);
        if (const TimeRange ahead{round_down(now, horizon_step(unit)), read_fact(database, fact)}; ahead.length() > 0) {
            Database::Transaction transaction(database, true);
            coarsen_coverage(database, ahead, horizon_step(unit));
            raise_fact(database, unit_fact(kDeletedFact, unit), ahead.until);
            write_fact(database, fact, ahead.since);
            write_fact(database, unit_fact(kCutFact, unit), 0);
            transaction.commit();
            return true;
        }
    }
    return false;
}

// The running minute and hour stay. The step goes by the data, so that no clock can make it larger.
bool cut_oldest(Database& database, const Catalog& catalog, Seconds unit, Seconds now) {
    const Seconds step = horizon_step(unit);
    const auto first = first_start(database, catalog, unit, {0, round_down(now, step)});
    if (!first) {
        return false;
    }
    const Seconds horizon = round_down(*first, step) + step;
    delete_some(database, catalog, unit, {0, horizon});
    // A frame of a minute is also stored among the seconds, and loses nothing when it goes from there.
    const bool has_lost_detail =
        database.number("SELECT count(*) FROM coverage WHERE resolution < ? AND since < ?", unit * 60, horizon) > 0;
    if (has_lost_detail && !first_start(database, catalog, unit, {0, horizon})) {
        raise_fact(database, unit_fact(kCutFact, unit), horizon);
    }
    return true;
}

bool make_some_room(Database& database, const Catalog& catalog, Seconds now) {
    // A host whose clock is far ahead must not push out everyone's past with seconds that never grow old.
    if (delete_some(database, catalog, kMinute, {round_up(now + kDay, kHour), kAllTime.until})) {
        return true;
    }
    PerUnit<std::int64_t> bytes;
    for (const Seconds unit : kUnits) {
        bytes[unit] = read_fact(database, unit_fact(kBytesFact, unit));
    }
    const auto share = (bytes.seconds + bytes.minutes + bytes.hours) / kSharesOfSize;
    const auto cut = [&](Seconds unit) { return cut_oldest(database, catalog, unit, now); };
    const auto cut_to_share = [&](Seconds unit) { return bytes[unit] > share && cut(unit); };
    return std::ranges::any_of(kUnits, cut_to_share) || std::ranges::any_of(kUnits, cut);
}

std::uint64_t file_bytes(Database& database) {
    return database.number("PRAGMA page_count") * database.number("PRAGMA page_size");
}

}  // namespace

std::uint64_t used_bytes(Database& database) {
    return file_bytes(database) - database.number("PRAGMA freelist_count") * database.number("PRAGMA page_size");
}

std::optional<Seconds> first_start(Database& database, const Catalog& catalog, Seconds unit, TimeRange range) {
    std::optional<Seconds> first;
    const auto consider = [&](Database::Cursor row) {
        if (row.next()) {
            first = std::min(first.value_or(row.number(0)), row.number(0));
        }
    };
    for (const auto* dataset : catalog.all()) {
        consider(
            database.query("SELECT start FROM blocks WHERE unit = ? AND dataset = ? AND start >= ? AND start < ? ORDER "
                           "BY start LIMIT 1",
                           unit, dataset->name, range.since, range.until));
    }
    if (is_migrated(database)) {
        consider(database.query(
            "SELECT start FROM run_log WHERE span = ? AND start >= ? AND start < ? ORDER BY start LIMIT 1", unit,
            range.since, range.until));
    }
    return first;
}

bool expire_some(Database& database, const Catalog& catalog, const Expiry& expiry, Seconds now) {
    if (bring_horizons_back(database, now)) {
        return true;
    }
    for (const Seconds unit : kUnits) {
        if (delete_some(database, catalog, unit,
                        {0, round_down(std::min(expiry.before[unit], now), horizon_step(unit))})) {
            return true;
        }
    }
    if (used_bytes(database) > expiry.max_bytes && make_some_room(database, catalog, now)) {
        return true;
    }
    // Free pages are used again, so they go back to the file system only when the file is too large.
    if (const auto before = file_bytes(database); before > std::max(expiry.max_bytes, used_bytes(database))) {
        database.run(kVacuumStep);
        database.run("PRAGMA wal_checkpoint(PASSIVE)");
        return file_bytes(database) < before;
    }
    return false;
}

}  // namespace inquest
