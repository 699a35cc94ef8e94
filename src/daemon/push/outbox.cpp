#include "daemon/push/outbox.h"

#include <algorithm>

#include "base/log.h"
#include "daemon/push/packing.h"

namespace inquest {
namespace {

// A link that is too slow must not cause a new run with each batch.
constexpr Seconds kShortestRun = 10;

std::int64_t first_lacking(const Cursor& cursor) {
    const auto& held = cursor.numbers.ranges();
    return cursor.doubt.empty() && !held.empty() && held.front().since <= 1 ? held.front().until : 0;
}

}  // namespace

// Each run is sent in order, so that every copy of it holds a beginning of the same sequence. Live data gets ahead of
// a backlog by beginning a new run.
std::optional<Delivery> Outbox::next_live(const Origin& live, const Wanted& wanted) {
    Run& run = runs_[live];
    if (run.must_ask) {
        return Delivery{live};
    }
    Packed packed;
    try {
        journal_.read(live, [&](const RunLog& log) {
            packed = pack(log, *run.cursor, run.resume, wanted.resolution, wanted.open_at);
        });
    } catch (const Error&) {
        // The next run is sent from memory, if the disk stays unreadable.
        journal_.end_run(live, kShortestRun);
        throw;
    }
    run.resume = packed.resume;
    if (packed.is_full && journal_.end_run(live, kShortestRun)) {
        return Delivery{journal_.state().live};
    }
    return packed.pieces.empty() ? std::nullopt
                                 : std::optional(Delivery{.origin = live, .pieces = std::move(packed.pieces)});
}

std::optional<Delivery> Outbox::next_backlog(const Origin& live, Seconds resolution) {
    for (; !backlog_.empty(); backlog_.pop_back()) {
        const Origin& origin = backlog_.back();
        Run& run = runs_[origin];
        if (origin == live || run.is_done) {
            continue;
        }
        if (run.must_ask) {
            return Delivery{origin};
        }
        Packed packed;
        journal_.read(origin, [&](const RunLog& log) { packed = pack(log, *run.cursor, run.resume, resolution, {}); });
        run.resume = packed.resume;
        if (!packed.pieces.empty()) {
            return Delivery{.origin = origin, .pieces = std::move(packed.pieces)};
        }
        run = {.is_done = true};
    }
    return std::nullopt;
}

std::optional<Delivery> Outbox::choose(const Journal::State& state, const Wanted& wanted) {
    // The list is read anew once the disk is back.
    if (const std::pair now(state.live, state.problem); listed_for_ != now) {
        backlog_ = journal_.runs();
        std::ranges::reverse(backlog_);
        listed_for_ = now;
    }
    // The store works out what it has of format 1 from its coverage, before this agent adds to that.
    for (const auto& origin : backlog_) {
        if (origin.run == kFormat1Run && !runs_[origin].is_done && !runs_[origin].cursor) {
            return Delivery{origin};
        }
    }
    auto delivery = next_live(state.live, wanted);
    if (!delivery && wanted.backlog) {
        delivery = next_backlog(state.live, wanted.resolution);
    }
    return delivery || !wanted.greeting ? std::move(delivery) : Delivery{state.live};
}

std::optional<Batch> Outbox::next(const Wanted& wanted, AgentStatus status) {
    auto delivery = choose(journal_.state(), wanted);
    if (!delivery) {
        return std::nullopt;
    }
    const auto state = journal_.state();
    sent_ = delivery->origin;
    sent_pieces_ = !delivery->pieces.empty();
    sent_live_ = delivery->is_live = sent_ == state.live;
    std::int64_t highest = 0;
    for (const auto& piece : delivery->pieces) {
        highest = std::max(highest, piece.numbers.last());
    }
    delivery->offered = journal_.offer(sent_, highest, id_);
    delivery->past = journal_.past_of(sent_);
    const auto& cursor = runs_[sent_].cursor;
    delivery->known = cursor ? cursor->numbers.size() : 0;
    status.store_problem = state.problem;
    return Batch{state.live.host, state.sender, std::move(status), std::move(*delivery)};
}

void Outbox::take(const Receipt::State& receipt) {
    if (receipt.verdict == Receipt::Verdict::later) {
        return;
    }
    const auto known = runs_[sent_].cursor;
    if (receipt.verdict == Receipt::Verdict::forked) {
        // Until two hubs are known to share a store, a batch to one may overtake a batch to the other.
        if (receipt.cursor.last_live <= journal_.offered_by_others(sent_, id_, receipt.store == store_ ? store_ : "")) {
            fail();
            return;
        }
        log_warning("this host was copied or rolled back while it ran: it goes on as a new sender");
        journal_.fork(sent_, known ? std::optional(known->numbers.last()) : std::nullopt);
        return;
    }
    const Cursor& cursor = receipt.cursor;
    const bool has_lost = known && !cursor.numbers.contains(known->numbers);
    const bool is_same_store = std::exchange(store_, receipt.store) == receipt.store && !has_lost;
    if (!is_same_store) {
        forget();
    }
    Run& run = runs_[sent_];
    if (!run.cursor || !run.cursor->doubt.contains(cursor.doubt)) {
        run.resume = first_lacking(cursor);
    }
    run.cursor = cursor;
    run.must_ask = false;
    journal_.confirm(sent_, cursor, id_, store_);
    // Another host has taken the name meanwhile, and a run stays under the name that it began with.
    if (sent_live_ && cursor.host != receipt.host) {
        journal_.end_run(sent_);
    }
    if (sent_pieces_ && is_same_store && known == cursor) {
        throw Error("the hub passed over a batch, and did not say what it lacks");
    }
}

void Outbox::fail() {
    runs_[sent_].must_ask = true;
}

void Outbox::forget() {
    runs_.clear();
    listed_for_.reset();
}

}  // namespace inquest
