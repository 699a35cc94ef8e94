// What is known of the agents themselves.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/history.h"

namespace inquest {

// How far a host's clock is ahead of its hub's; negative if it is behind. The truth is within `error_ns` of that.
struct ClockSkew {
    std::int64_t ahead_ns = 0;
    std::int64_t error_ns = 0;

    // Surely more than a second: whole seconds of the host's traffic are filed under the wrong time.
    bool is_troublesome() const { return std::abs(ahead_ns) - error_ns > kNsPerSecond; }

    bool operator==(const ClockSkew&) const = default;
};

// An agent that has a hub notes its skew every few seconds. All the measures but the first are maxima.
namespace clocks {

enum Value { samples, ahead_us, behind_us, error_us, value_count };

const Dataset& dataset();

void note(Frame& frame, ClockSkew skew);

ClockSkew largest_skew(const Rows& rows, std::size_t row);

// Each host's largest skew in the range, or in the minute around it. A host that measured none is left out.
std::map<std::string, ClockSkew> largest_skews(const History& history, TimeRange range);

}  // namespace clocks

// What an agent says of itself in each batch.
struct AgentStatus {
    std::string version;
    Seconds resolution = 1;
    std::optional<ClockSkew> skew;
    bool stopping = false;
    std::string commit;
    std::string store_problem;  // Why the agent cannot write its own store.

    std::string encode() const;

    // Damage is bad input. What a later release has added at the end is passed over.
    static AgentStatus decode(std::string_view bytes);

    bool operator==(const AgentStatus&) const = default;
};

// Beyond its resolution, an agent may be this late before it is called silent.
constexpr Seconds kSilentAfter = 15;

constexpr std::string_view kAgentRecords = "agents";

// The last that any hub heard from a host.
struct AgentReport {
    std::string host;
    std::int64_t heard_ns = 0;  // By the hub's clock.
    std::string address;
    AgentStatus status;
    std::string sender;        // Tells two agents of one name apart.
    std::string claimed_host;  // The name that the agent gives itself. `host` differs if another had it first.
    std::uint64_t revision = 0;

    bool is_reporting(Seconds now) const {
        return !status.stopping && heard_ns / kNsPerSecond + status.resolution + kSilentAfter >= now;
    }
    // Whether it is kept apart from another agent that reports under its name now.
    bool shares_a_name(std::span<const AgentReport> all, Seconds now) const;
    std::string describe_shared_name() const;
    std::string describe_store_problem() const;

    Record record() const;
    static std::optional<AgentReport> from(const Record& record);
    static std::vector<AgentReport> all_in(const History& history);
};

}  // namespace inquest
