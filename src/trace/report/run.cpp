#include "trace/report/run.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include <fmt/core.h>

#include "base/units.h"

namespace inquest::trace {
namespace {

double mean_self_ns(const Times& times) {
    return times.calls == 0 ? 0 : static_cast<double>(times.self_ns) / static_cast<double>(times.calls);
}

// A program's start touches much of the kernel a little. So that this cannot crowd out the way of the system call
// that matters most, that call's steps get two of every three places after those that lead to an anomaly.
std::vector<NodeId> favour_first_root(const CallGraph& graph, const std::vector<NodeId>& ranked, std::size_t fixed) {
    std::vector<bool> favoured(graph.nodes.size());
    std::vector<std::size_t> main_ranks;
    std::vector<std::size_t> other_ranks;
    for (std::size_t rank = 0; rank < ranked.size(); ++rank) {
        const NodeId node = ranked[rank];
        favoured[node] = rank == 0 || favoured[graph.nodes[node].parent];
        if (rank >= fixed) {
            (favoured[node] ? main_ranks : other_ranks).push_back(rank);
        }
    }
    std::vector<NodeId> order(ranked.begin(), ranked.begin() + static_cast<std::ptrdiff_t>(fixed));
    for (std::size_t main = 0, other = 0; order.size() < ranked.size();) {
        const bool mains_turn = main < main_ranks.size() && (other == other_ranks.size() || main < 2 * (other + 1) ||
                                                             main_ranks[main] < other_ranks[other]);
        order.push_back(ranked[mains_turn ? main_ranks[main++] : other_ranks[other++]]);
    }
    return order;
}

}  // namespace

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
    note(run.lost_events, "events were lost, so counts are too low; trace less, or raise --buffer");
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

std::vector<NodeId> nodes_by_importance(const CallGraph& graph) {
    const auto weights = graph.weights_ns();
    std::vector<bool> leads_to_anomaly(graph.nodes.size());
    std::vector<NodeId> order;
    for (auto node = static_cast<NodeId>(graph.nodes.size() - 1); node != kRootNode; --node) {
        if (graph.nodes[node].times.anomalies != 0 || leads_to_anomaly[node]) {
            leads_to_anomaly[node] = leads_to_anomaly[graph.nodes[node].parent] = true;
        }
        if (weights[node] != 0) {
            order.push_back(node);
        }
    }
    std::ranges::sort(order, std::greater{}, [&](NodeId node) {
        return std::tuple(static_cast<bool>(leads_to_anomaly[node]), weights[node], kNone - node);
    });
    const auto fixed = std::ranges::count_if(order, [&](NodeId node) -> bool { return leads_to_anomaly[node]; });
    return favour_first_root(graph, order, static_cast<std::size_t>(fixed));
}

std::vector<Change> changes_from_baseline(const Run& run) {
    std::vector<Change> changes;
    if (run.baseline.empty()) {
        return changes;
    }
    const auto cost_ns = [&](const Change& change) {
        const Times& now = run.graph.functions[change.function].times;
        return std::abs(mean_self_ns(now) - mean_self_ns(change.before)) * static_cast<double>(now.calls);
    };
    double all_ns = 0;
    for (const FunctionId id : listed_functions(run)) {
        const Function& function = run.graph.functions[id];
        const auto earlier = run.baseline.find(function.name);
        const Times before = earlier == run.baseline.end() ? Times{} : earlier->second.times;
        all_ns += static_cast<double>(function.times.self_ns);
        if (mean_self_ns(function.times) > 2 * mean_self_ns(before) ||
            2 * mean_self_ns(function.times) < mean_self_ns(before)) {
            changes.push_back({id, before});
        }
    }
    std::erase_if(changes, [&](const Change& change) { return cost_ns(change) * 100 < all_ns; });
    std::ranges::sort(changes, std::greater{}, cost_ns);
    return changes;
}

}  // namespace inquest::trace
