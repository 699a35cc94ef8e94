// What a subject's requests met on one host and server in one step of history, and what that step shows by itself.
#pragma once

#include <cstdint>
#include <string>

#include "base/clock.h"
#include "io/model/blame.h"

namespace inquest::io {

// Requests that ended with an answer which is neither a failure nor "try later".
struct Latency {
    double ops = 0;
    double total_ns = 0;
    double usual_total_ns = 0;  // What the same requests usually take.
    double split_ops = 0;
    Parts parts;
    double usual_split_ops = 0;
    Parts usual_parts;
    double slowest_ns = 0;

    void add(const Latency& other);

    double mean_ns() const { return total_ns / ops; }
    double usual_ns() const { return usual_total_ns / ops; }
    std::optional<Parts> mean_parts() const;
    std::optional<Parts> usual_mean_parts() const;
    bool is_slower(double ratio) const { return ops > 0 && has_risen(mean_ns(), usual_ns(), ratio); }
    bool is_markedly_slower(double backstop_ns) const;
    bool reaches(double backstop_ns) const;  // In its largest part.
};

struct Verdict {
    std::string state;
    std::string reason;
};

struct Moment {
    // The age of the oldest request in flight, by what holds it.
    struct Waits {
        double reply_ns = 0;
        double lock_ns = 0;
        double limit_ns = 0;
        double try_later_ns = 0;
        double restart_ns = 0;
        std::string error;  // Of the last two.
    };

    TimeRange range;
    Latency latency;
    bool has_untroubled_usual = true;  // Its usual level was seen while the connection was well.

    // The operation that has slowed most, which many quick requests of another would hide.
    Latency slowed;
    std::string slowed_op;

    std::uint64_t failed = 0;
    std::string error;  // Of most failures.
    Waits waits;

    // A local disk has no connection, and its own time stands in the server's place.
    bool is_of_disk = false;
    Verdict connection;  // Its commonest state.

    // In a step of many seconds: the gravest state that explains waiting, and held for only some of them.
    Verdict passing;
    Seconds passing_seconds = 0;

    // The lowest latency that an SLA promised and did not get, in a window around this step.
    std::optional<double> broken_promise_ns;
};

struct Thresholds {
    double backstop_ns = 0;
    double ratio = kSlowRatio;
};

struct Trouble : Verdict {
    enum class Degree {
        usual,    // Over the backstop, as it always is.
        mild,     // Slower than usual, by an amount that noise reaches too.
        marked,   // Slower than usual, and over the backstop.
        stalled,  // Requests get no answer.
    };

    Degree degree = Degree::marked;
    Seconds seconds = 0;
    bool is_of_some = false;  // Only the step's `slowed` requests have it.
};

// Whether a connection in this state keeps its requests waiting.
bool explains_waiting(std::string_view state);

// Given that these requests are slow.
Verdict blame(const Latency& latency, const Verdict& connection, double backstop_ns);

// Nothing if the requests were answered in their usual time. `before` is the trouble of the step just before.
std::optional<Trouble> trouble_in(const Moment& moment, const std::optional<Trouble>& before, Thresholds thresholds);

}  // namespace inquest::io
