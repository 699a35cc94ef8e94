#include "store/sqlite/run_log.h"

#include "core/block.h"
#include "store/durable_store.h"
#include "store/sqlite/coverage.h"
#include "store/sqlite/schema.h"

namespace inquest {
namespace {

using Entry = RunLog::Entry;

// From a row of "SELECT * FROM run_log".
Entry entry_in(const Database& database, const Database::Cursor& row) {
    try {
        return {{RangeSet::decode(row.text(2)),
                 {.start = row.number(3), .span = row.number(4), .coverage = decode_coverage(row.text(8))},
                 row.number(5) != 0},
                {row.number(6), row.number(7)}};
    } catch (const Error& error) {
        throw DamagedStore(database.path() + ": " + error.what());
    }
}

void insert_entry(Database& database, std::int64_t run, const Piece& piece, TimeRange blocks) {
    database.run("INSERT OR REPLACE INTO run_log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", run, piece.numbers.last(),
                 Blob{piece.numbers.encode()}, piece.frame.start, piece.frame.span, piece.is_complete, blocks.since,
                 blocks.until, Blob{encode_coverage(piece.frame.coverage)});
}

// An interval has one sum.
void add_to_sum(Database& database, std::int64_t run, Piece piece) {
    for (auto row =
             database.query("DELETE FROM run_log WHERE span = ? AND start = ? AND +run = ? AND is_sum RETURNING *",
                            piece.frame.span, piece.frame.start, run);
         row.next();) {
        piece.merge(entry_in(database, row).piece);
    }
    insert_entry(database, run, piece, {});
}

std::int64_t insert_run(Database& database, const Origin& origin) {
    database.run("INSERT OR IGNORE INTO runs VALUES (?, ?, ?)", run_key(origin), origin.host, origin.run);
    return run_key(origin);
}

// One entry for each second, minute or hour that has coverage, which is in the order of its start.
void list_intervals(Database& database, std::int64_t run, std::span<const Coverage> coverage) {
    const auto horizons = read_horizons(database);
    std::vector<Coverage> open;
    for (Seconds time = 0; !open.empty() || !coverage.empty();) {
        time = open.empty() ? std::max(time, coverage.front().range.since) : time;
        const Seconds span = time < horizons.minutes ? kHour : time < horizons.seconds ? kMinute : 1;
        Piece piece{{}, {.start = round_down(time, span), .span = span}, true};
        time = piece.interval().until;
        for (; !coverage.empty() && coverage.front().range.since < time; coverage = coverage.subspan(1)) {
            open.push_back(coverage.front());
        }
        for (auto part : open) {
            part.range = {std::max(part.range.since, piece.frame.start), std::min(part.range.until, time)};
            if (part.range.length() > 0) {
                piece.numbers.add(part.range);
                piece.frame.cover(part);
            }
        }
        if (!piece.numbers.empty()) {
            insert_entry(database, run, piece, {});
        }
        std::erase_if(open, [&](const Coverage& each) { return each.range.until <= time; });
    }
}

}  // namespace

void StoredRunLog::visit_from(std::int64_t number, const std::function<bool(const Entry&)>& visit) const {
    for (auto row = database_.query("SELECT * FROM run_log WHERE run = ? AND last >= ? ORDER BY last", run_, number);
         row.next() && visit(entry_in(database_, row));) {
    }
}

std::vector<Entry> StoredRunLog::overlapping(TimeRange interval) const {
    std::vector<Entry> entries;
    for (const Seconds span : kUnits) {
        for (auto row = database_.query("SELECT * FROM run_log WHERE span = ? AND start > ? AND start < ? AND +run = ?",
                                        span, interval.since - span, interval.until, run_);
             row.next();) {
            entries.push_back(entry_in(database_, row));
        }
    }
    return entries;
}

std::optional<Frame> StoredRunLog::frame_of(const Entry& entry) const {
    Frame frame = entry.piece.frame;
    auto missing = entry.blocks.length();
    for (auto block = database_.query("SELECT dataset, data FROM blocks WHERE id >= ? AND id < ?", entry.blocks.since,
                                      entry.blocks.until);
         block.next(); --missing) {
        if (const Dataset* dataset = catalog_.find(block.text(0))) {
            merge_stored_block(database_, frame.rows(*dataset), block.text(1));
        }
    }
    return missing == 0 ? std::optional(std::move(frame)) : std::nullopt;
}

// The hub must learn of what damage has taken from a sum.
Frame StoredRunLog::rows_in(TimeRange interval) const {
    auto sum = sum_blocks(database_, catalog_, owner_, interval);
    if (interval.since < read_fact(database_, kRepairableUntilFact)) {
        for (const auto& covered : read_coverage(database_, interval)) {
            if (covered.problem == kDamageProblem && covered.host == owner_.host && covered.range.overlaps(interval)) {
                sum.cover({covered.source, interval, covered.problem});
            }
        }
    }
    return sum;
}

std::vector<Origin> read_runs(Database& database) {
    std::vector<Origin> runs;
    for (auto row = database.query("SELECT host, name FROM runs ORDER BY rowid DESC"); row.next();) {
        runs.push_back({std::string(row.text(0)), std::string(row.text(1))});
    }
    return runs;
}

void insert_own(Database& database, const Origin& origin, std::span<const Piece> pieces) {
    const auto run = insert_run(database, origin);
    for (const auto& piece : pieces) {
        const auto blocks = insert_frame(database, BlockOwner::of(origin.host, origin), piece.frame);
        insert_entry(database, run, piece, piece.is_complete ? TimeRange{} : blocks);
    }
}

void list_format_1(Database& database) {
    if (read_fact(database, kUnlistedFact) == 0) {
        return;
    }
    std::map<std::string, std::vector<Coverage>> by_host;
    for (auto row = database.query("SELECT host, source, problem, since, until FROM coverage ORDER BY since");
         row.next();) {
        by_host[std::string(row.text(0))].push_back(
            {std::string(row.text(1)), {row.number(3), row.number(4)}, std::string(row.text(2))});
    }
    for (const auto& [host, coverage] : by_host) {
        list_intervals(database, insert_run(database, {host, std::string(kFormat1Run)}), coverage);
    }
    write_fact(database, kUnlistedFact, 0);
}

void move_frames(Database& database, const Origin& from, std::int64_t after, const Origin& to) {
    const auto run = insert_run(database, to);
    database.run(
        "UPDATE blocks SET run = ?3 WHERE id IN (SELECT b.id FROM run_log l CROSS JOIN blocks b "
        "ON b.id >= first_block AND b.id < end_block WHERE l.run = ?1 AND last > ?2)",
        run_key(from), after, run);
    database.run("UPDATE run_log SET run = ?3 WHERE run = ?1 AND last > ?2 AND NOT is_sum", run_key(from), after, run);
}

void retire_entries(Database& database, Seconds unit, TimeRange range) {
    const Seconds coarser = unit * 60;
    std::map<std::pair<std::int64_t, Seconds>, Piece> sums;
    for (auto row = database.query("DELETE FROM run_log WHERE span = ? AND start >= ? AND start < ? RETURNING *", unit,
                                   range.since, range.until);
         row.next();) {
        const Seconds start = round_down(row.number(3), coarser);
        if (unit < kHour) {
            sums.try_emplace({row.number(0), start}, Piece{{}, {start, coarser}, true})
                .first->second.merge(entry_in(database, row).piece);
        }
    }
    for (auto& [place, sum] : sums) {
        add_to_sum(database, place.first, std::move(sum));
    }
    if (unit == kHour) {
        database.run("DELETE FROM runs WHERE NOT EXISTS (SELECT 1 FROM run_log WHERE run = runs.id)");
    }
}

}  // namespace inquest
