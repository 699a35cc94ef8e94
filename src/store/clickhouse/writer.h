#pragma once

#include <condition_variable>
#include <memory>

#include "store/clickhouse/insert_batch.h"
#include "store/clickhouse/progress.h"

namespace inquest::clickhouse {

// The origin of an imported store's blocks begins with this.
constexpr std::string_view kImportPrefix = "import:";

// Each origin's highest frame number in a store that was imported, as the revision of a record.
constexpr std::string_view kImportedCollection = "imported";
std::string imported_id(const Origin& origin);

// Returns once the blocks are stored in ingest windows that no roll-up can have begun. `progress` is brought up to
// date.
void insert_blocks(Client& client, InsertBatch& blocks, Progress& progress);
void insert_coverage(Client& client, const std::vector<Coverage>& coverage);

// Joins the frames of many callers into one insert, and lets each go once that is stored.
class Writer {
public:
    explicit Writer(Client& client) : client_(client) {}

    // The inserts are no transaction, so a cursor is written twice: with the frames' times in doubt, and at the end.
    struct CursorChange {
        Record before_rows;
        Record after_rows;
    };

    void append(const Origin& origin, std::span<const NumberedFrame> frames, std::optional<CursorChange> cursor = {});

    // From now on, frames that an imported store already held are dropped.
    void learn_imports();

private:
    struct Group {
        explicit Group(const Catalog& catalog) : blocks(catalog) {}

        InsertBatch blocks;
        std::vector<std::pair<std::string, Coverage>> coverage;  // Each after its run.
        std::vector<Record> before_rows;
        std::vector<Record> after_rows;
        bool done = false;
        std::optional<std::string> failure;
    };

    void send_open_group(std::unique_lock<std::mutex>& lock);
    std::vector<Coverage> extended(const std::vector<std::pair<std::string, Coverage>>& coverage);

    Client& client_;

    std::mutex mutex_;
    std::condition_variable group_done_;
    std::condition_variable group_grew_;
    std::shared_ptr<Group> open_ = std::make_shared<Group>(client_.catalog());
    bool sending_ = false;
    std::chrono::steady_clock::time_point send_at_;
    std::map<std::string, std::uint64_t> imported_;

    // Only for the caller that is sending.
    Progress progress_;
    std::map<std::tuple<std::string, std::string, std::string>, Coverage> latest_;  // By run, host and source.
};

}  // namespace inquest::clickhouse
