#include <unistd.h>

#include <fmt/core.h>

#include "base/parallel.h"
#include "base/workload.h"
#include "core/scanning.h"
#include "store/sqlite/blocks.h"
#include "store/sqlite/coverage.h"
#include "store/sqlite/damage.h"
#include "store/sqlite/files.h"
#include "store/sqlite/log_limit.h"
#include "store/sqlite/postings.h"
#include "store/sqlite/records.h"
#include "store/sqlite/retention.h"
#include "store/sqlite/run_log.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

constexpr std::size_t kIdleReaders = 4;

// Blocks wait here so that the steps of a long series can be summed side by side.
class BlockQueue {
public:
    BlockQueue(const Database& database, const Scan& scan)
        : database_(database), scan_(scan), budget_(scan.max_bytes) {}

    void add(Rows& sum, std::string_view host, std::string_view data) {
        const auto [place, is_new] = places_.try_emplace(&sum, waiting_.size());
        if (is_new) {
            waiting_.push_back({&sum});
        }
        waiting_[place->second].blocks.emplace_back(host, data);
        bytes_ += data.size();
        if (bytes_ > kMostBytes || scan_.step == 0) {
            sum_up();
        }
    }

    void sum_up() {
        const auto sum_step = [&](std::size_t i) {
            const auto& [sum, blocks] = waiting_[i];
            for (const auto& [host, data] : blocks) {
                const auto rows_before = sum->size();
                merge_stored_block(database_, *sum, data, host, scan_.where);
                budget_.charge(*sum, rows_before);
            }
        };
        // A thread keeps memory of its own, which an agent's short scans must not cost.
        if (bytes_ > kMostBytes) {
            for_each_in_parallel(waiting_.size(), sum_step);
        } else {
            for (std::size_t i = 0; i < waiting_.size(); ++i) {
                sum_step(i);
            }
        }
        waiting_.clear();
        places_.clear();
        bytes_ = 0;
    }

private:
    static constexpr std::size_t kMostBytes = 2'000'000;

    struct Step {
        Rows* sum;
        std::vector<std::pair<std::string, std::string>> blocks;  // Each with its host before it.
    };

    const Database& database_;
    const Scan& scan_;
    ScanBudget budget_;
    std::vector<Step> waiting_;
    std::map<const Rows*, std::size_t> places_;  // In `waiting_`.
    std::size_t bytes_ = 0;
};

// Only what can widen a scan.
std::vector<Coverage> coarse_coverage(Database& database, TimeRange range) {
    std::vector<Coverage> coarse;
    for (auto row =
             database.query("SELECT DISTINCT resolution FROM coverage WHERE resolution > 1 AND until > ? AND since < ?",
                            range.since, range.until);
         row.next();) {
        coarse.push_back({.range = range, .resolution = row.number(0)});
    }
    return coarse;
}

// Leaps through the index from one wanted host to the next.
void visit_blocks_of(Database& database, const Dataset& dataset, Seconds unit, TimeRange range,
                     const std::set<std::string>& hosts, const auto& visit) {
    for (auto wanted = hosts.begin(); !hosts.empty() && range.length() > 0;) {
        auto block = database.query(
            "SELECT start, host, id FROM blocks WHERE unit = ? AND dataset = ? AND (start, host) >= (?, ?) "
            "AND start < ? ORDER BY start, host",
            unit, dataset.name, range.since, *wanted, range.until);
        for (bool is_wanted = true; is_wanted;) {
            if (!block.next()) {
                return;
            }
            wanted = hosts.lower_bound(std::string(block.text(1)));
            is_wanted = wanted != hosts.end() && *wanted == block.text(1);
            if (is_wanted) {
                auto data = database.query("SELECT data FROM blocks WHERE id = ?", block.number(2));
                data.next();
                visit(block.number(0), block.text(1), data.text(0));
            }
        }
        range.since = block.number(0) + (wanted == hosts.end() ? 1 : 0);
        wanted = wanted == hosts.end() ? hosts.begin() : wanted;
    }
}

Scanned read_scan(Database& database, const Scan& scan) {
    auto result = empty_result(scan, coarse_coverage(database, scan.range), read_horizons(database));
    BlockQueue queue(database, scan);
    const auto add_block = [&](Seconds start, std::string_view host, std::string_view data) {
        if (std::ranges::all_of(scan.where,
                                [&](const Filter& filter) { return filter.key != kHostKey || filter.accepts(host); })) {
            queue.add(step_rows(result, scan, start), host, data);
        }
    };
    const auto add_blocks = [&](const char* sql, Seconds unit, TimeRange range) {
        for (auto block = database.query(sql, unit, scan.dataset->name, range.since, range.until); block.next();) {
            add_block(block.number(0), block.text(1), block.text(2));
        }
    };
    for (const auto& [range, unit] : split_into_units(result.range, result.step)) {
        for (const auto& [part, hosts] : hosts_to_read(database, scan, range)) {
            if (hosts) {
                visit_blocks_of(database, *scan.dataset, unit, part, *hosts, add_block);
            } else {
                add_blocks(
                    "SELECT start, host, data FROM blocks WHERE unit = ? AND dataset = ? AND start >= ? AND start < ?",
                    unit, part);
            }
        }
        for (Seconds finer = unit / 60; finer > 0; finer /= 60) {
            add_blocks(
                "SELECT u.start, host, data FROM unrolled u CROSS JOIN blocks b ON b.id = u.block "
                "WHERE u.unit = ? AND dataset = ? AND u.start >= ? AND u.start < ?",
                finer, range);
        }
    }
    queue.sum_up();
    drop_empty_steps(result);
    return result;
}

std::vector<Summary> read_summaries(Database& database, const SummaryScan& scan) {
    std::vector<Summary> found;
    for (auto row = database.query(
             "SELECT series, start, head, iif(?5 > 0, brief, ''), iif(?5 > 1, full, '') FROM summaries "
             "WHERE unit = ?1 AND start >= ?2 AND start < ?3 AND (?4 = '' OR series = ?4) ORDER BY start",
             scan.unit, scan.range.since, scan.range.until, scan.series, std::int64_t{scan.last_part});
         row.next();) {
        const auto text = [&](int column) { return std::string(row.text(column)); };
        found.push_back({text(0), scan.unit, row.number(1), {text(2), text(3), text(4)}});
    }
    return found;
}

}  // namespace

// A connection on loan.
class SqliteStore::Reader {
public:
    explicit Reader(const SqliteStore& store) : store_(store) {}

    ~Reader() {
        if (const std::lock_guard lock(store_.readers_mutex_);
            ready_ && !store_.reads_file_alone_ && store_.idle_readers_.size() < kIdleReaders) {
            store_.idle_readers_.push_back(std::move(database_));
        }
    }

    // The lock also keeps this process's writer from replacing the files while they are opened.
    Database& open() {
        const std::lock_guard lock(store_.readers_mutex_);
        std::erase_if(store_.idle_readers_, [](const auto& idle) { return idle->has_moved(); });
        if (store_.idle_readers_.empty()) {
            database_ = std::make_unique<Database>(store_path(store_.directory_), store_.reads_file_alone_
                                                                                      ? Database::Mode::file_alone
                                                                                      : Database::Mode::read);
            check_format(*database_);
            database_->run_script("PRAGMA cache_size = -512");
        } else {
            database_ = std::move(store_.idle_readers_.back());
            store_.idle_readers_.pop_back();
        }
        ready_ = true;
        return *database_;
    }

    bool is_outdated() const { return database_ && database_->has_moved(); }

private:
    const SqliteStore& store_;
    std::unique_ptr<Database> database_;
    bool ready_ = false;
};

void SqliteStore::read(const std::function<void(Database&)>& look) const {
    // The next write may be a minute away.
    const auto let_readers_in = [&] {
        if (const std::unique_lock lock(write_mutex_, std::try_to_lock);
            lock && writer_ && log_limit_.holds_readers()) {
            log_limit_.enforce(*writer_);
        }
    };
    let_readers_in();
    // The daemon's own rules never wait for other readers to end.
    if (!is_writer_ || (WorkingFor::current() != nullptr && WorkingFor::current()->gives_way)) {
        wait_for_log_truncation(directory_, let_readers_in);
    }
    read_at_once(look);
}

void SqliteStore::read_at_once(const std::function<void(Database&)>& look) const {
    Reader reader(*this);
    try {
        Database& database = reader.open();
        const Database::Transaction snapshot(database, false);
        look(database);
    } catch (const DamagedStore& damage) {
        if (!is_writer_ && !reads_file_alone_ && has_foreign_log(directory_)) {
            reads_file_alone_ = true;
            std::unique_lock lock(readers_mutex_);
            idle_readers_.clear();
            lock.unlock();
            read_at_once(look);
            return;
        }
        const bool told = reader.is_outdated() || leave_damage_note(directory_, damage.what());
        throw DamagedStore(
            damage.what(),
            fmt::format("{}: the agent or hub, once it runs, sets the file aside and keeps what can be read",
                        told ? "ask again in a moment" : "ask once as the directory's owner"));
    }
}

std::unique_ptr<SqliteStore> SqliteStore::open_for_reading(const std::string& directory, Catalog catalog) {
    if (const auto path = store_path(directory); ::access(path.c_str(), R_OK) != 0) {
        const int code = errno;
        throw code == ENOENT
            ? Error("there is no history in " + directory, "start `inquest agent`, or give its directory with --data")
            : system_error("read " + path, code, "run as root, or as a member of the directory's group");
    }
    std::unique_ptr<SqliteStore> store(new SqliteStore(directory, std::move(catalog)));
    store->reads_file_alone_ = is_bare_copy(directory);
    store->read([](Database&) {});
    return store;
}

std::string SqliteStore::id() const {
    std::uint64_t id = 0;
    read([&](Database& database) { id = read_fact(database, kStoreIdFact); });
    return fmt::format("{:016x}", id);
}

Scanned SqliteStore::scan(const Scan& scan) const {
    Scanned result;
    read([&](Database& database) { result = read_scan(database, scan); });
    return result;
}

std::vector<Coverage> SqliteStore::coverage(TimeRange range) const {
    std::vector<Coverage> result;
    read([&](Database& database) { result = read_coverage(database, range); });
    return result;
}

std::vector<Record> SqliteStore::records(std::string_view collection, TimeRange range) const {
    std::vector<Record> result;
    read([&](Database& database) { result = read_records(database, collection, range); });
    return result;
}

std::vector<Summary> SqliteStore::summaries(const SummaryScan& scan) const {
    std::vector<Summary> result;
    read_at_once([&](Database& database) {
        if (is_migrated(database)) {
            result = read_summaries(database, scan);
        }
    });
    return result;
}

std::optional<Record> SqliteStore::record(std::string_view collection, std::string_view id) const {
    std::optional<Record> result;
    read_at_once([&](Database& database) { result = read_record(database, collection, id); });
    return result;
}

bool SqliteStore::has_appended(const Origin& origin) const {
    bool found = false;
    read_at_once([&](Database& database) {
        found = database.number("SELECT count(*) FROM origins WHERE host = ? AND store_id = ?", origin.host,
                                origin.run) > 0;
    });
    return found;
}

std::optional<Seconds> SqliteStore::oldest(Seconds unit) const {
    std::optional<Seconds> result;
    read([&](Database& database) { result = first_start(database, catalog_, unit, kAllTime); });
    return result;
}

std::uint64_t SqliteStore::size_bytes() const {
    std::uint64_t result = 0;
    read_at_once([&](Database& database) { result = used_bytes(database); });
    return result;
}

PerUnit<Seconds> SqliteStore::cut_for_size() const {
    PerUnit<Seconds> result;
    read_at_once([&](Database& database) {
        for (const Seconds unit : kUnits) {
            result[unit] = read_fact(database, unit_fact(kCutFact, unit));
        }
    });
    return result;
}

std::vector<std::string> SqliteStore::set_aside() const {
    return stores_set_aside(directory_);
}

std::vector<Origin> SqliteStore::runs() const {
    std::vector<Origin> result;
    read_at_once([&](Database& database) { result = read_runs(database); });
    return result;
}

void SqliteStore::read_run(const Origin& origin, const std::function<void(const RunLog&)>& look) const {
    read_at_once([&](Database& database) { look(StoredRunLog(database, catalog_, origin)); });
}

}  // namespace inquest
