#include "store/sqlite/salvage.h"

#include <algorithm>

#include "base/bytes.h"
#include "core/block.h"
#include "core/history.h"
#include "store/sqlite/coverage.h"
#include "store/sqlite/cursors.h"
#include "store/sqlite/schema.h"

namespace inquest {
namespace {

// The copy is committed in parts, so that its write-ahead log stays small.
constexpr std::int64_t kRowsPerCommit = 1000;

// A table is abandoned after this many steps in a row that found nothing to read.
constexpr unsigned kLongestSkipBits = 48;

using Row = Database::Cursor;

bool is_sound(auto decode) {
    try {
        decode();
        return true;
    } catch (const Error&) {
        return false;
    }
}

class Salvage {
public:
    Salvage(Database& damaged, Database& fresh) : damaged_(damaged), fresh_(fresh) {}

    void run(Seconds now) {
        const bool has_facts = each_row("SELECT name, value FROM facts",
                                        [&](const Row& row) { write_fact(fresh_, row.text(0), row.number(1)); });
        each_row("SELECT host, store_id, last_number FROM origins", [&](const Row& row) {
            fresh_.run("INSERT OR IGNORE INTO origins VALUES (?, ?, ?)", row.text(0), row.text(1), row.number(2));
        });
        const bool has_coverage = copy_coverage();
        const bool has_records = copy_records();
        const bool knows_losses = copy_blocks();
        copy_run_log();
        each_row("SELECT seq FROM sqlite_sequence WHERE name = 'blocks'",
                 [&](const Row& row) { raise_sequence(fresh_, "blocks", row.number(0)); });
        raise_sequence(fresh_, "blocks", fresh_.number("SELECT max(end_block) FROM run_log"));
        list_unrolled();
        count_block_bytes(fresh_);
        write_fact(fresh_, kIndexedFact, 0);
        if (!has_facts) {
            derive_horizons();
        }
        if (!has_coverage || !knows_losses) {
            write_fact(fresh_, kDamagedUntilFact, now);
        }
        note_losses();
        if (has_records && has_coverage && knows_losses) {
            doubt_cursors(fresh_, lost_, now);
        } else {
            forget_cursors(fresh_, now);
        }
    }

private:
    // Whether the rows were read to their end. What `take` throws is the new store's failure, and is passed on.
    template <class Take, class... Values>
    bool each_row(const char* sql, Take take, const Values&... values) {
        bool reading = true;
        try {
            for (auto row = damaged_.query(sql, values...); row.next(); reading = true) {
                reading = false;
                take(row);
                if (++rows_ % kRowsPerCommit == 0) {
                    fresh_.run_script("COMMIT; BEGIN");
                }
            }
            return true;
        } catch (const Error&) {
            if (!reading) {
                throw;
            }
            return false;
        }
    }

    // The same for rows whose first column is a rising id. It steps over a damaged page in strides that double.
    template <class Take>
    bool each_row_by_id(const char* sql, Take take) {
        bool whole = true;
        std::int64_t after = 0;
        for (unsigned skip_bits = 0; skip_bits < kLongestSkipBits && after >> 62 == 0; ++skip_bits) {
            const auto take_in_order = [&](const Row& row) {
                if (row.number(0) > after) {
                    after = row.number(0);
                    skip_bits = 0;
                    take(row);
                } else {
                    whole = false;
                }
            };
            if (each_row(sql, take_in_order, std::int64_t{after})) {
                return whole;
            }
            whole = false;
            after += after >> 62 == 0 ? std::int64_t{1} << skip_bits : 0;
        }
        return false;
    }

    bool copy_coverage() {
        return each_row("SELECT host, source, problem, resolution, since, until FROM coverage", [&](const Row& row) {
            fresh_.run("INSERT OR IGNORE INTO coverage VALUES (?, ?, ?, ?, ?, ?)", row.text(0), row.text(1),
                       row.text(2), row.number(3), row.number(4), row.number(5));
        });
    }

    bool copy_records() {
        return each_row("SELECT collection, id, since, until, revision, body FROM records", [&](const Row& row) {
            fresh_.run("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?, ?)", row.text(0), row.text(1),
                       row.number(2), row.number(3), row.number(4), Blob{row.text(5)});
        });
    }

    // From both ends, so that one bad page costs only its own entries. A store of format 1 has no such tables.
    void copy_run_log() {
        const bool has_log = each_row("SELECT id, host, name FROM runs", [&](const Row& row) {
            fresh_.run("INSERT OR IGNORE INTO runs VALUES (?, ?, ?)", row.number(0), row.text(1), row.text(2));
        });
        if (!has_log && fresh_.number("SELECT count(*) FROM blocks WHERE run != 0") == 0) {
            write_fact(fresh_, kUnlistedFact, 1);
        }
        const auto copy = [&](const Row& row) {
            if (is_sound([&] { RangeSet::decode(row.text(2)); }) && is_sound([&] { decode_coverage(row.text(8)); })) {
                fresh_.run("INSERT OR IGNORE INTO run_log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row.number(0),
                           row.number(1), Blob{row.text(2)}, row.number(3), row.number(4), row.number(5), row.number(6),
                           row.number(7), Blob{row.text(8)});
            }
        };
        if (!each_row("SELECT * FROM run_log ORDER BY run, last", copy)) {
            each_row("SELECT * FROM run_log ORDER BY run DESC, last DESC", copy);
        }
    }

    // In format 1 a block has no last column, which reads as 0.
    bool copy_block(const Row& row) {
        const bool sound = is_sound([&] { decompress(row.text(5), kMaxBlockBytes); });
        if (sound) {
            fresh_.run("INSERT OR IGNORE INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?)", row.number(0), row.number(1),
                       row.text(2), row.number(3), row.text(4), Blob{row.text(5)}, row.number(6));
        }
        return sound;
    }

    // Whether the time of every lost block is known. The index knows it where the table does not.
    bool copy_blocks() {
        bool all_sound = true;
        const bool whole = each_row_by_id("SELECT * FROM blocks WHERE id > ?",
                                          [&](const Row& row) { all_sound = copy_block(row) && all_sound; });
        if (whole && all_sound) {
            return true;
        }
        return each_row("SELECT id, unit, start FROM blocks INDEXED BY blocks_by_time", [&](const Row& listed) {
            bool copied = fresh_.number("SELECT count(*) FROM blocks WHERE id = ?", listed.number(0)) > 0;
            if (!copied) {
                each_row(
                    "SELECT * FROM blocks WHERE id = ?", [&](const Row& row) { copied = copy_block(row); },
                    listed.number(0));
            }
            if (!copied) {
                const Seconds start = std::clamp<Seconds>(listed.number(2), 0, kAllTime.until);
                lost_.add({start, start + std::clamp<Seconds>(listed.number(1), 1, kHour)});
            }
        });
    }

    // Ids rise, so a block has been rolled up if a coarser one of its time is younger. The damaged store's own list
    // is not needed, and a lost hour is summed anew from its minutes.
    void list_unrolled() {
        fresh_.run_script(R"sql(
CREATE TABLE youngest (unit, dataset, host, run, start, id, PRIMARY KEY (unit, dataset, host, run, start)) WITHOUT ROWID;
INSERT INTO youngest SELECT unit, dataset, host, run, start, id FROM blocks WHERE unit IN (60, 3600)
    ON CONFLICT DO UPDATE SET id = max(id, excluded.id);
INSERT INTO unrolled SELECT unit, start, id FROM blocks b WHERE unit IN (1, 60) AND NOT EXISTS (
    SELECT 1 FROM youngest y WHERE y.unit = 3600 AND y.dataset = +b.dataset AND y.host = +b.host
        AND y.run = +b.run AND y.start = b.start / 3600 * 3600 AND y.id > b.id
) AND NOT EXISTS (
    SELECT 1 FROM youngest y WHERE b.unit = 1 AND y.unit = 60 AND y.dataset = +b.dataset AND y.host = +b.host
        AND y.run = +b.run AND y.start = b.start / 60 * 60 AND y.id > b.id
);
DROP TABLE youngest;
)sql");
    }

    // A unit answers for no time before its oldest block.
    void derive_horizons() {
        for (const Seconds unit : {Seconds{1}, kMinute}) {
            const Seconds oldest = fresh_.number(
                "SELECT coalesce((SELECT min(start) FROM blocks WHERE unit <= ?), max(start + unit)) FROM blocks",
                unit);
            write_fact(fresh_, unit_fact(kHorizonFact, unit), round_down(oldest, unit * 60));
        }
    }

    // Which host and source a block belonged to may be lost with it, so its time is a gap of all that were watching.
    void note_losses() {
        fresh_.run("DELETE FROM coverage WHERE source = ?", kRepairedSource);
        for (const auto range : lost_.ranges()) {
            fresh_.run(
                "INSERT OR IGNORE INTO coverage SELECT DISTINCT host, source, ?1, 1, ?2, ?3 FROM coverage "
                "WHERE since < ?3 AND until > ?2",
                kDamageProblem, range.since, range.until);
        }
    }

    Database& damaged_;
    Database& fresh_;
    std::int64_t rows_ = 0;
    RangeSet lost_;
};

}  // namespace

void salvage(Database* damaged, Database& fresh, std::optional<std::int64_t> known_id, Seconds now) {
    Database::Transaction transaction(fresh, true);
    if (damaged != nullptr) {
        Salvage(*damaged, fresh).run(now);
    } else {
        write_fact(fresh, kDamagedUntilFact, now);
    }
    write_fact(fresh, kRepairableUntilFact, now + 1);
    if (known_id) {
        write_fact(fresh, kStoreIdFact, *known_id);
    }
    transaction.commit();
}

}  // namespace inquest
