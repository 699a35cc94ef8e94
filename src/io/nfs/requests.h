// One tick's requests, with names in place of the probe's numbers.
#pragma once

#include <map>
#include <span>
#include <string>
#include <tuple>

#include "core/histogram.h"
#include "io/model/blame.h"
#include "io/nfs/names.h"

namespace inquest {

// One row of the probe.
struct Requests {
    Requests(const nfs_row& row, Subjects& subjects, const ServerNames& servers);

    std::uint64_t answered() const { return ops - counted.unanswered; }

    nfs_row counted;
    Histogram latency;
    std::uint64_t ops = 0;
    Subjects::Subject subject;
    std::string server;
    std::string operation;
    std::string error;
    bool has_failed = false;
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

    static Kind kind_of(const Requests& requests) {
        return {requests.server, requests.operation, requests.counted.size_shift};
    }

    std::map<Kind, Habit> habits_;
};

}  // namespace inquest
