// What an agent sends to a hub, and the hub's answer. docs/method/protocol.md describes the bytes.
#pragma once

#include <string>
#include <vector>

#include "core/agents.h"
#include "core/catalog.h"
#include "core/delivery.h"

namespace inquest {

constexpr std::string_view kPushPath = "/api/v1/push";
constexpr std::string_view kBatchContentType = "application/vnd.inquest.batch";

// A hub refuses a batch past any of these.
constexpr std::size_t kMaxBatchBytes = 8'000'000;
constexpr std::size_t kMaxUnpackedBatchBytes = 16'000'000;
constexpr std::size_t kMaxBatchFrames = 4096;
constexpr std::size_t kMaxBatchRows = 500'000;

struct Batch {
    std::string host;    // What the sender calls itself now.
    std::string sender;  // Tells two senders of one name apart.
    AgentStatus status;
    Delivery delivery;  // Its `host` is for the hub to choose.

    // A batch of format 1 has these in place of pieces, with rising numbers, and the id of its store as its run.
    std::optional<std::vector<NumberedFrame>> frames;
};

// With as many of the pieces as keep it small; at least one. One too large for any batch drops keys, never totals.
std::string encode_batch(const Batch& batch);

// Damage, a later format or a passed limit is bad input. Content that a faulty source could cause is not, since a
// refusal would hold up all that follows it: texts are made printable, and rows that cannot be kept count as losses.
Batch decode_batch(std::string_view bytes, const Catalog& catalog);

// Whether it has pieces of a run that has ended, which can wait for live data. This unpacks nothing.
bool is_backlog(std::string_view bytes);

struct Receipt {
    enum class Verdict {
        stored,
        later,   // Nothing was stored: the hub is busy, or has yet to learn whether the name is free.
        forked,  // As Delivered::is_forked.
    };

    // The answer to a batch of format 2.
    struct State {
        Verdict verdict = Verdict::later;
        std::string store;  // DurableStore::instance_id.
        std::string host;   // The name that the hub has given the sender.
        Cursor cursor;
    };

    // By the hub's clock. They let the agent measure its own.
    std::int64_t received_ns = 0;
    std::int64_t answered_ns = 0;
    std::optional<State> state;

    std::string encode() const;
    static Receipt decode(std::string_view bytes);
};

}  // namespace inquest
