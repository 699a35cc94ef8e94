// One tick's requests, with names in place of the probe's numbers.
#pragma once

#include <map>
#include <span>
#include <string>
#include <tuple>

#include "core/histogram.h"
#include "io/model/blame.h"
#include "owner/owner_names.h"

namespace inquest {

// One row of a probe.
struct Requests {
    struct Counted {
        std::uint64_t bytes = 0;
        std::uint64_t total_ns = 0;
        std::uint64_t round_trip_ns = 0;  // From leaving this host's queue to the answer.
        std::uint64_t unanswered = 0;     // Those whose round trip is unknown.
        std::uint64_t unanswered_ns = 0;
        std::uint64_t held_ns = 0;  // Spent waiting after a "try later".
        std::uint64_t wire_sent_bytes = 0;
        std::uint64_t wire_received_bytes = 0;
        std::uint64_t retransmits = 0;
        std::uint64_t in_flight = 0;
        std::uint64_t in_flight_bytes = 0;
        std::uint64_t oldest_ns = 0;
    };

    std::uint64_t answered() const { return ops - counted.unanswered; }

    Counted counted;
    Histogram latency;
    std::uint64_t ops = 0;
    const OwnerName* who = nullptr;
    std::string server;
    std::string mount;
    std::string file;
    std::uint64_t file_bytes = 0;  // Its size, if that is known.
    std::string operation;
    std::string error;
    unsigned size_shift = 0;  // Reads and writes had at most 2 to this power of bytes.
    bool has_failed = false;

    // Of a remote server.
    std::string address;
    std::uint64_t connection = 0;
    std::string own_connection;  // Its name, unless several owners share it.
    std::uint64_t least_round_trip_ns = 0;
    std::uint64_t oldest_sent_ns = 0;
    std::uint64_t unsent = 0;
};

// Sets `has_failed`, which for a stale handle depends on the other requests.
void mark_failures(std::span<Requests> all);

// What the requests to one server say about it, beyond what its connections show.
struct ServerRequests {
    std::optional<io::Parts> usual;  // For a mean request of this tick's mix.
    std::string_view state;          // Empty, or a state that comes from errors or waits.
    std::string reason;
};

// Remembers the usual parts of each kind of request to each server.
class ServerHabits {
public:
    std::map<std::string, ServerRequests> assess(std::span<const Requests> all) const;

    // `parts` is the sum of those requests.
    void note(const Requests& requests, const io::Parts& parts);
    void finish_tick();

private:
    using Kind = std::tuple<std::string, std::string, unsigned>;

    struct Habit {
        io::Parts usual;
        unsigned ticks = 0;
        unsigned idle_ticks = 0;
        io::Parts noted;
        double noted_ops = 0;
    };

    static Kind kind_of(const Requests& requests) { return {requests.server, requests.operation, requests.size_shift}; }

    std::map<Kind, Habit> habits_;
};

}  // namespace inquest
