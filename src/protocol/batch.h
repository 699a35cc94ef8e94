// What an agent sends to a hub, and the hub's answer. docs/hub.md describes the bytes.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/agents.h"
#include "model/history.h"

namespace inquest {

constexpr std::string_view kPushPath = "/api/v1/push";
constexpr std::string_view kBatchContentType = "application/vnd.inquest.batch";

// A hub refuses a batch past any of these.
constexpr std::size_t kMaxBatchBytes = 8'000'000;
constexpr std::size_t kMaxUnpackedBatchBytes = 16'000'000;
constexpr std::size_t kMaxBatchFrames = 4096;
constexpr std::size_t kMaxBatchRows = 500'000;

struct Batch {
    Origin origin;
    AgentStatus status;
    std::vector<NumberedFrame> frames;  // With rising numbers. None, to say only that the agent is there.
};

// As many batches as keep each small; at least one. A frame too large for any batch gives up detail, never totals.
std::vector<std::string> encode_batches(const Origin& origin, const AgentStatus& status,
                                        std::span<const NumberedFrame> frames);

// Damage, a later format or a passed limit is bad input. Content that a faulty source could cause is not, since a
// refusal would hold up all that follows it: texts are made printable, and rows that cannot be kept count as losses.
Batch decode_batch(std::string_view bytes);

// Says that a batch is stored. The times, by the hub's clock, let the agent measure its own.
struct Receipt {
    std::int64_t received_ns = 0;
    std::int64_t answered_ns = 0;

    std::string encode() const;
    static Receipt decode(std::string_view bytes);
};

}  // namespace inquest
