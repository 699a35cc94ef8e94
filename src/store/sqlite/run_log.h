// An agent's list of what it can still send to a hub.
#pragma once

#include "store/run_log.h"
#include "store/sqlite/blocks.h"

namespace inquest {

class StoredRunLog : public RunLog {
public:
    StoredRunLog(Database& database, const Catalog& catalog, const Origin& origin)
        : database_(database), catalog_(catalog), owner_(BlockOwner::of(origin.host, origin)), run_(run_key(origin)) {}

    void visit_from(std::int64_t number, const std::function<bool(const Entry&)>& visit) const override;
    std::vector<Entry> overlapping(TimeRange interval) const override;
    std::optional<Frame> frame_of(const Entry& entry) const override;
    Frame rows_in(TimeRange interval) const override;

private:
    Database& database_;
    const Catalog& catalog_;
    BlockOwner owner_;
    std::int64_t run_;
};

// The latest first.
std::vector<Origin> read_runs(Database& database);

// Stores this host's own frames, and lists them.
void insert_own(Database& database, const Origin& origin, std::span<const Piece> pieces);

// Lists the history of format 1 as kFormat1Run, if that has not been done. Call it before anything is added.
void list_format_1(Database& database);

// Gives the single frames after this number to another run.
void move_frames(Database& database, const Origin& from, std::int64_t after, const Origin& to);

// For blocks that are being deleted: sums their entries into those of the next unit, or deletes those of hours.
void retire_entries(Database& database, Seconds unit, TimeRange range);

}  // namespace inquest
