#include "trace/report/terminal.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"

namespace inquest::trace {
namespace {

constexpr std::size_t kTableRows = 10;

std::string time_cell(std::uint64_t ns) {
    return ns == 0 ? "-" : format_duration_ns(static_cast<double>(ns));
}

std::string counted(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string path_text(const Run& run, const Anomaly& anomaly) {
    std::vector<std::string> names;
    for (const FunctionId function : run.graph.path(anomaly)) {
        names.push_back(run.graph.functions[function].name);
    }
    return join(names, " > ");
}

void draw_branch(const CallGraph& graph, const std::vector<bool>& shown, NodeId parent, const std::string& indent,
                 std::string& out) {
    auto children = graph.children(parent);
    std::erase_if(children, [&](NodeId child) { return !shown[child]; });
    const auto& outer = graph.functions[graph.nodes[parent].function];
    for (const NodeId child : children) {
        const CallNode& node = graph.nodes[child];
        const Function& function = graph.functions[node.function];
        const bool last = child == children.back();
        std::string joint;
        if (parent != kRootNode) {
            joint = std::string(last ? "`" : "|") + (function.role == Role::handoff ? "~" : "-");
        }
        const bool enters_subsystem =
            function.subsystem != outer.subsystem && !function.subsystem.empty() && function.role != Role::system_call;
        out += fmt::format("{:>9} {:>9} {:>8}  {}{}{}{}{}\n", time_cell(node.times.total_ns),
                           time_cell(node.times.waited_ns), node.times.calls, indent, joint, function.name,
                           enters_subsystem ? fmt::format(" [{}]", function.subsystem) : "",
                           node.times.anomalies != 0 ? fmt::format("  <- {} slow", node.times.anomalies) : "");
        draw_branch(graph, shown, child, parent == kRootNode ? "" : indent + (last ? "  " : "| "), out);
    }
}

std::string call_tree(const CallGraph& graph, std::size_t rows) {
    const auto order = nodes_by_importance(graph);
    const auto count = rows == 0 ? order.size() : std::min(rows, order.size());
    std::vector<bool> shown(graph.nodes.size());
    for (std::size_t rank = 0; rank < count; ++rank) {
        shown[order[rank]] = true;
    }
    auto out = fmt::format("\n{:>9} {:>9} {:>8}  call tree, in the order of first calls (~ is work handed on)\n",
                           "time", "waited", "calls");
    draw_branch(graph, shown, kRootNode, "", out);
    if (count < order.size()) {
        out += fmt::format("{:30}and {} lighter branches (--limit 0 shows them)\n", "", order.size() - count);
    }
    return out;
}

std::string heaviest_functions(const Run& run, const std::vector<FunctionId>& listed) {
    auto out =
        fmt::format("\n{:>9} {:>9} {:>8} {:>9} {:>9}  function\n", "own time", "time", "calls", "median", "longest");
    for (std::size_t rank = 0; rank < std::min(kTableRows, listed.size()); ++rank) {
        const Function& function = run.graph.functions[listed[rank]];
        out += fmt::format("{:>9} {:>9} {:>8} {:>9} {:>9}  {} [{}]\n", time_cell(function.times.self_ns),
                           time_cell(function.times.total_ns), function.times.calls,
                           time_cell(std::min(function.latencies.quantile_ns(0.5), function.longest_ns)),
                           time_cell(function.longest_ns), function.name, function.subsystem);
    }
    return out;
}

std::string slow_calls(const Run& run) {
    if (run.graph.anomalies.empty()) {
        return "\nNo call stood out.\n";
    }
    struct Group {
        const Anomaly* worst = nullptr;
        std::size_t count = 0;
    };
    std::map<std::pair<NodeId, FunctionId>, Group> by_place;
    for (const Anomaly& anomaly : run.graph.anomalies) {
        Group& group = by_place[{anomaly.node, anomaly.function}];
        if (group.count++ == 0 || anomaly.duration_ns > group.worst->duration_ns) {
            group.worst = &anomaly;
        }
    }
    std::vector<Group> groups;
    groups.reserve(by_place.size());
    for (const auto& [place, group] : by_place) {
        groups.push_back(group);
    }
    std::ranges::sort(groups, std::greater{}, [](const Group& group) { return group.worst->duration_ns; });
    groups.resize(std::min(groups.size(), kTableRows));

    auto out = fmt::format("\nSlow calls: {}\n", run.graph.anomaly_count);
    for (const auto& [worst, count] : groups) {
        out += fmt::format("{:>5} x {} {} up to {}, usually {}\n        {}\n", count,
                           run.graph.functions[worst->function].name, worst->waited() ? "waited" : "ran",
                           time_cell(worst->duration_ns), time_cell(worst->usual_ns), path_text(run, *worst));
    }
    return out;
}

std::string comparison(const Run& run) {
    auto changes = changes_from_baseline(run);
    if (changes.empty()) {
        return "\nAgainst the baseline: no function that matters halved or doubled its time.\n";
    }
    changes.resize(std::min(changes.size(), kTableRows));
    auto out = fmt::format("\nAgainst the baseline, own time for each call:\n{:>9} {:>9} {:>8}  function\n", "before",
                           "now", "calls");
    for (const auto& [id, before] : changes) {
        const Function& function = run.graph.functions[id];
        out +=
            fmt::format("{:>9} {:>9} {:>8}  {}\n", before.calls == 0 ? "new" : time_cell(before.self_ns / before.calls),
                        time_cell(function.times.self_ns / function.times.calls), function.times.calls, function.name);
    }
    return out;
}

}  // namespace

std::string anomaly_line(const Run& run, const Anomaly& anomaly) {
    return fmt::format("slow: {} {} {}, usually {} ({} at {:.3f} s): {}", run.graph.functions[anomaly.function].name,
                       anomaly.waited() ? "waited" : "ran", time_cell(anomaly.duration_ns), time_cell(anomaly.usual_ns),
                       thread_label(run, anomaly.lane),
                       static_cast<double>(anomaly.start_ns - std::min(anomaly.start_ns, run.start_ns)) / 1e9,
                       path_text(run, anomaly));
}

std::string terminal_summary(const Run& run, std::size_t tree_rows) {
    const auto listed = listed_functions(run);
    std::uint64_t calls = 0;
    std::size_t reached = 0;
    for (const FunctionId id : listed) {
        if (const Function& function = run.graph.functions[id]; function.role != Role::system_call) {
            calls += function.times.calls;
            ++reached;
        }
    }
    const char* const noun = run.tracepoints_only ? "tracepoint" : "function";
    auto out = fmt::format("\n{} for {}: {} to {} of {} in {}; {} lost\n", run.subsystems, run.target,
                           counted(calls, "call"), reached, counted(run.probe_count, noun), time_cell(run.duration_ns),
                           counted(run.lost_events, "event"));
    if (reached == 0) {
        out += fmt::format("\nThe target reached none of these {}s. Is it served by another subsystem?\n", noun);
    } else {
        out += call_tree(run.graph, tree_rows);
    }
    if (!listed.empty()) {
        out += heaviest_functions(run, listed) + slow_calls(run);
    }
    if (!run.baseline.empty()) {
        out += comparison(run);
    }
    if (run.graph.runnable_ns * 20 > run.duration_ns) {
        out += fmt::format("Threads also spent {} waiting for a CPU, which is never flagged.\n",
                           time_cell(run.graph.runnable_ns));
    }
    for (const std::string& notice : all_notices(run)) {
        out += fmt::format("Note: {}.\n", notice);
    }
    return out;
}

}  // namespace inquest::trace
