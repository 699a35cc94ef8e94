#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "base/identifier.h"
#include "core/catalog.h"
#include "store/durable_store.h"
#include "store/run_log.h"
#include "store/sqlite/log_limit.h"

namespace inquest {

// History in one SQLite file: an agent's, or a small hub's. Readers in any process never hold up the writer.
// Whenever the writer learns of damage, it sets the file aside and goes on with what can be read from it.
class SqliteStore : public DurableStore {
public:
    // Makes the directory and the store if need be. A directory has one writer at a time.
    static std::unique_ptr<SqliteStore> open_for_writing(const std::string& directory, Catalog catalog);

    // The same, but on a disk that is full or read-only each write tries anew.
    static std::unique_ptr<SqliteStore> open_when_possible(const std::string& directory, Catalog catalog);

    static std::unique_ptr<SqliteStore> open_for_reading(const std::string& directory, Catalog catalog);

    // Stores a record for the writer, which may be another process, to find.
    static void leave_record(const std::string& directory, const Record& record);

    // Random, and made with the store.
    std::string id() const;

    // Stores this host's own frames, all or none, so that they can be sent for as long as anything of them is kept.
    void add(const Origin& origin, std::span<const Piece> pieces);

    // Those that were added, the latest first.
    std::vector<Origin> runs() const;

    // Runs `look` on one state of the store.
    void read_run(const Origin& origin, const std::function<void(const RunLog&)>& look) const;

    // Gives the frames after this number to another run.
    void split_run(const Origin& from, std::int64_t after, const Origin& to);

    // Writes one state of the store to a file that is empty or absent.
    void copy_to(const std::string& path) const;

    // All but the rows.
    struct Contents {
        std::vector<Coverage> coverage;
        std::vector<Record> records;
        Horizons horizons;
        std::vector<std::pair<Origin, std::uint64_t>> last_numbers;
    };

    // Visits blocks that add up to all the history, each time in the finest unit that is kept of it. A block is a
    // frame of one dataset, whose span is that unit.
    using BlockVisitor = std::function<void(const std::string& host, const NumberedFrame&)>;
    Contents export_contents(const BlockVisitor& visit) const;

    Scanned scan(const Scan& scan) const override;
    std::vector<Coverage> coverage(TimeRange range) const override;
    std::vector<Record> records(std::string_view collection, TimeRange range) const override;
    std::vector<Summary> summaries(const SummaryScan& scan) const override;
    void append(const Origin& origin, std::span<const NumberedFrame> frames) override;
    void put(std::span<const Record> records) override;
    void put_summaries(std::span<const Summary> summaries) override;
    std::string instance_id() const override;
    Delivered deliver(Delivery delivery) override;
    bool has_appended(const Origin& origin) const override;
    std::optional<Record> record(std::string_view collection, std::string_view id) const override;
    bool maintain(Seconds now, const Expiry& expiry) override;
    std::optional<Seconds> oldest(Seconds unit) const override;
    std::uint64_t size_bytes() const override;
    PerUnit<Seconds> cut_for_size() const override;
    std::vector<std::string> set_aside() const override;

private:
    class Reader;

    SqliteStore(std::string directory, Catalog catalog)
        : directory_(std::move(directory)), catalog_(std::move(catalog)) {}

    // Runs `look` on one state of the store.
    void read(const std::function<void(Database&)>& look) const;

    // The same for a brief look, which does not wait for the write-ahead log to be emptied.
    void read_at_once(const std::function<void(Database&)>& look) const;

    // Runs `change` as the one writer, and again on the store's successor if it meets damage.
    void write(const std::function<void(Database&)>& change);
    void transact(const std::function<void(Database&)>& change);
    void open_writer();
    void check_at_start();
    void replace_damaged(std::string_view problem);
    void install_restored();

    // `install` moves the files while nothing of this process has them open for longer than a query.
    void replace_files(const std::function<void()>& install);

    // Returns once what was committed before the call is on the disk. Callers that wait together share one flush.
    void flush_log();

    std::string directory_;
    Catalog catalog_;
    bool is_writer_ = false;
    Fd directory_lock_;
    std::atomic<int> waiting_writers_{0};
    mutable std::mutex write_mutex_;
    std::optional<std::int64_t> known_id_;
    std::unique_ptr<Database> writer_;
    mutable LogLimit log_limit_;
    std::atomic<std::uint64_t> flushes_asked_{0};
    std::mutex flush_mutex_;
    std::uint64_t flushes_served_ = 0;
    mutable std::atomic<bool> reads_file_alone_{false};
    mutable std::mutex readers_mutex_;
    std::string instance_id_ = random_id();
    mutable std::vector<std::unique_ptr<Database>> idle_readers_;
};

}  // namespace inquest
