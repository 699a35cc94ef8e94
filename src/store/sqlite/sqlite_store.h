#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "model/config.h"
#include "model/scanning.h"
#include "store/sqlite/salvage.h"

namespace inquest {

// History in one SQLite file: an agent's, or a small hub's. Readers in any process never hold up the writer.
// Whenever the writer learns of damage, it sets the file aside and goes on with what can be read from it.
class SqliteStore : public Store {
public:
    // Makes the folder and the store if need be. A folder has one writer at a time.
    static std::unique_ptr<SqliteStore> open_for_writing(const std::string& folder, Retention retention);
    static std::unique_ptr<SqliteStore> open_for_reading(const std::string& folder);

    // Random, and made with the store.
    std::string id() const;

    // Stores this host's own frames, all or none, and numbers them.
    void add(const std::string& host, std::span<const Frame> frames);

    // The stored frames after this number, in order: at least one if there is any, and about `max_bytes` as stored.
    // They last as long as seconds are kept.
    std::vector<NumberedFrame> frames_after(std::uint64_t number, std::size_t max_bytes) const;

    // Frames that are added from now on get higher numbers than this.
    void number_frames_from(std::uint64_t number);

    // As `put`, and waits until the record and all that was stored before it would survive a power cut.
    void put_durably(const Record& record);

    void set_retention(Retention retention);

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
    void append(const Origin& origin, std::span<const NumberedFrame> frames) override;
    void put(std::span<const Record> records) override;
    void maintain(Seconds now) override;

private:
    class Reader;

    explicit SqliteStore(std::string folder) : folder_(std::move(folder)) {}

    // Runs `look` on one state of the store.
    void read(const std::function<void(Database&)>& look) const;

    // Runs `change` as the one writer, and again on the store's successor if it meets damage.
    void write(const std::function<void(Database&)>& change);
    void open_writer();
    void replace_damaged(std::string_view problem);

    // Returns once what was committed before the call is on the disk. Callers that wait together share one flush.
    void flush_log();

    std::string folder_;
    Fd folder_lock_;
    std::mutex write_mutex_;
    Retention retention_;
    StoreIdentity identity_;
    std::unique_ptr<Database> writer_;
    std::atomic<std::uint64_t> flushes_asked_{0};
    std::mutex flush_mutex_;
    std::uint64_t flushes_served_ = 0;
    mutable std::mutex readers_mutex_;
    mutable std::vector<std::unique_ptr<Database>> idle_readers_;
};

}  // namespace inquest
