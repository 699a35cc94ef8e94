// An earlier run, and what has changed since.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "trace/report/run.h"

namespace inquest::trace {

struct Baseline {
    struct Function {
        Times times;
        Latencies usual;
        Timeline usual_call;
        bool dropped = false;
    };
    using Functions = std::map<std::string, Function, std::less<>>;

    std::string path;
    std::string subsystems;
    std::optional<std::string> excluded;  // the first release did not say
    std::string target;
    std::string kernel;
    bool tracepoints_only = false;
    bool is_whole_command = false;
    std::optional<int> exit_status;
    std::uint64_t duration_ns = 0;
    std::uint64_t lost_events = 0;
    std::uint64_t ran_ns = 0;  // known if the waits are
    Functions functions;
    Functions system_calls;
    std::optional<std::map<std::string, std::uint64_t>> waits_ns;  // by kind; the first release kept none
};

// Throws unless the run, which need not have begun, can be compared with its baseline.
void check_comparable(const Run& run);

struct Change {
    FunctionId function = kNone;
    Times before;      // no calls: it is new
    double scale = 1;  // makes its counts and sums those of a run of this length
};

struct Comparison {
    std::vector<std::string> sentences;  // the first names the baseline
    // Functions whose calls, own time, or own time for each call halved or doubled. The costliest is first.
    std::vector<Change> changes;
};

// Empty without a baseline.
Comparison compare_with_baseline(const Run& run);

}  // namespace inquest::trace
