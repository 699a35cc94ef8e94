#pragma once

#include <map>
#include <mutex>
#include <set>

#include "base/instant.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {

// An agent's own frames, numbered within runs: in its store, and in memory for as long as that cannot be written.
// Safe to call from several threads.
class Journal {
public:
    // `sender` is the same after a restart, and differs from that of any other agent that runs now.
    Journal(SqliteStore& store, std::string host, std::string sender, const Instant& now);

    void add(std::vector<Frame> frames, const Instant& now);

    // Stores the frames that are in memory, or throws and keeps them.
    void flush();

    struct State {
        Origin live;
        std::string sender;
        std::string problem;  // Why the last flush failed.
    };

    State state() const;

    // The latest first.
    std::vector<Origin> runs() const;

    void read(const Origin& origin, const std::function<void(const RunLog&)>& look) const;

    // Notes that an outbox is about to send a number of the live run, and returns the highest one sent before.
    std::int64_t offer(const Origin& origin, std::int64_t number, const std::string& outbox);

    // The highest number of the live run that another outbox has sent to this store, or to any if that is empty.
    std::int64_t offered_by_others(const Origin& origin, const std::string& outbox, const std::string& store) const;

    // Notes what an outbox's store has said that it holds of a run.
    void confirm(const Origin& origin, const Cursor& cursor, const std::string& outbox, const std::string& store);

    // What a hub must know of a run that it may not have met.
    RunPast past_of(const Origin& origin) const;

    // Ends the run if it is still the live one, and has lasted so long. Returns whether it has ended.
    bool end_run(const Origin& origin, Seconds least_age = 0);

    // A copy of this process has used the live run's numbers after this one. Gives those frames to a new run.
    // Without a number, it is the last that any store has confirmed.
    void fork(const Origin& origin, std::optional<std::int64_t> last_own);

private:
    struct Unstored {
        Origin origin;
        std::vector<Piece> pieces;
    };

    void begin_run();
    void append(Frame frame);
    void keep_within_limits();

    SqliteStore& store_;
    mutable std::mutex mutex_;
    State state_;
    std::int64_t last_number_ = 0;
    std::map<std::string, std::int64_t> offered_;  // By outbox.
    std::map<std::string, std::string> stores_;    // By outbox.
    std::int64_t confirmed_ = 0;
    Instant latest_;
    Seconds began_ = 0;  // Since the boot.
    std::string store_instance_;
    std::vector<Unstored> unstored_;
    std::set<Origin> never_stored_;
    std::map<Origin, std::string> given_names_;  // Those that this process has stored.
};

}  // namespace inquest
