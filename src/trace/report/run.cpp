#include "trace/report/run.h"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "base/units.h"

namespace inquest::trace {

std::string thread_label(const Run& run, LaneId lane) {
    if (lane >= kFirstInterruptLane) {
        return fmt::format("interrupts on CPU {}", lane - kFirstInterruptLane);
    }
    const auto name = run.thread_names.find(lane);
    return fmt::format("{}/{}", name == run.thread_names.end() ? "thread" : name->second, lane);
}

bool is_listed(const Run& run, FunctionId function) {
    const Role role = run.graph.functions[function].role;
    return run.graph.functions[function].times.calls != 0 &&
           (role == Role::function || role == Role::tracepoint || (role == Role::system_call && run.tracepoints_only));
}

std::vector<FunctionId> listed_functions(const Run& run) {
    std::vector<FunctionId> listed;
    for (FunctionId id = 0; id < run.graph.functions.size(); ++id) {
        if (is_listed(run, id)) {
            listed.push_back(id);
        }
    }
    std::ranges::sort(listed, std::greater{}, [&](FunctionId id) {
        return std::tuple(run.graph.functions[id].times.self_ns, run.graph.functions[id].times.calls, id);
    });
    return listed;
}

std::vector<std::string> all_notices(const Run& run) {
    auto notices = run.notices;
    const auto note = [&](std::uint64_t count, std::string_view text) {
        if (count != 0) {
            notices.push_back(fmt::format("{} {}", count, text));
        }
    };
    const CallGraph& graph = run.graph;
    note(graph.missed_exits, "calls had no exit; they are counted, but their own time is unknown");
    note(graph.calls_outside_tree, "calls did not fit in the call tree; their functions' figures include them");
    note(graph.calls_outside_edges, "calls did not fit in the list of edges");
    note(graph.anomaly_count - graph.anomalies.size(), "of the milder slow calls are counted but not listed");
    note(run.judge.machine_stalls(), "delays were not flagged: the whole machine stalls for about that long");
    for (const Span& call : graph.unfinished) {
        if (call.duration_ns >= 1'000'000'000 && notices.size() < 40) {
            notices.push_back(fmt::format("{} was still in {} after {}", thread_label(run, call.lane),
                                          graph.functions[call.function].name, format_duration_ns(call.duration_ns)));
        }
    }
    return notices;
}

std::vector<SubsystemTime> times_by_subsystem(const Run& run) {
    std::vector<SubsystemTime> sums;
    for (const FunctionId id : listed_functions(run)) {
        const Function& function = run.graph.functions[id];
        auto sum = std::ranges::find(sums, function.subsystem, &SubsystemTime::name);
        if (sum == sums.end()) {
            sum = sums.insert(sum, {function.subsystem});
        }
        sum->calls += function.times.calls;
        sum->ran_ns += function.times.self_ns - function.times.self_waited_ns;
        sum->waited_ns += function.times.self_waited_ns;
    }
    std::ranges::stable_sort(sums, std::greater{}, &SubsystemTime::ran_ns);
    return sums;
}

std::string time_text(std::uint64_t ns) {
    return ns == 0 ? "-" : format_duration_ns(static_cast<double>(ns));
}

}  // namespace inquest::trace
