#pragma once

#include "daemon/push/journal.h"
#include "format/batch/batch.h"

namespace inquest {

// Chooses what to send to one store, until it has all that the agent holds. It goes by the store's receipts alone and
// keeps nothing on disk, so neither side's backups, clones or crashes can mislead it.
class Outbox {
public:
    explicit Outbox(Journal& journal) : journal_(journal) {}

    struct Wanted {
        Seconds resolution = 1;
        std::optional<Seconds> open_at;  // The live run's window of this time waits for the rest of its frames.
        bool backlog = true;
        bool greeting = false;  // A batch even if there is nothing to send.
    };

    // Live data first. Give its receipt to `take` before the next call, or call `fail`.
    std::optional<Batch> next(const Wanted& wanted, AgentStatus status);

    // Throws if the store has neither taken anything nor said why.
    void take(const Receipt::State& receipt);

    // The batch may or may not have been stored.
    void fail();

    // Others may have sent to the store meanwhile, or it may be another one.
    void forget();

private:
    struct Run {
        std::optional<Cursor> cursor;
        bool must_ask = true;
        bool is_done = false;
        std::int64_t resume = 0;
    };

    std::optional<Delivery> next_live(const Origin& live, const Wanted& wanted);
    std::optional<Delivery> next_backlog(const Origin& live, Seconds resolution);
    std::optional<Delivery> choose(const Journal::State& state, const Wanted& wanted);

    Journal& journal_;
    std::string id_ = random_id();
    std::string store_;
    std::map<Origin, Run> runs_;
    std::vector<Origin> backlog_;                               // The next to send is the last.
    std::optional<std::pair<Origin, std::string>> listed_for_;  // The live run, and the journal's problem.
    Origin sent_;
    bool sent_pieces_ = false;
    bool sent_live_ = false;
};

}  // namespace inquest
