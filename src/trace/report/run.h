#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/account/account.h"
#include "trace/graph/call_graph.h"
#include "trace/graph/judge.h"

namespace inquest::trace {

struct Baseline;

// What every output is made from. All texts are printable.
struct Run {
    const CallGraph& graph;
    const Judge& judge;
    const Baseline* baseline = nullptr;

    std::string subsystems;  // empty: only the account was kept
    std::string excluded;
    std::string target;
    std::string kernel;
    std::string engine;
    bool tracepoints_only = false;
    std::size_t probe_count = 0;
    std::uint64_t start_ns = 0;
    std::uint64_t duration_ns = 0;
    std::uint64_t attach_ns = 0;
    std::uint64_t detach_ns = 0;
    std::uint64_t lost_events = 0;
    std::optional<int> exit_status;  // of a command that ended before its trace did
    Account account;
    std::unordered_map<LaneId, std::string> thread_names;
    std::vector<std::string> notices;
};

// "dd/1234"
std::string thread_label(const Run& run, LaneId lane);

// Whether it counts among the functions. System calls only frame them, except where there are only tracepoints.
bool is_listed(const Run& run, FunctionId function);

// The listed functions, the one with the most time of its own first.
std::vector<FunctionId> listed_functions(const Run& run);

// The run's notices, and one for each thing that was lost or left out.
std::vector<std::string> all_notices(const Run& run);

// The own time of the traced functions, the largest first.
struct SubsystemTime {
    std::string name;
    std::uint64_t calls = 0;
    std::uint64_t ran_ns = 0;
    std::uint64_t waited_ns = 0;
};
std::vector<SubsystemTime> times_by_subsystem(const Run& run);

// "4.20 ms", and "-" for none.
std::string time_text(std::uint64_t ns);

}  // namespace inquest::trace
