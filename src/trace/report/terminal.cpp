#include "trace/report/terminal.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <fmt/core.h>

#include "base/apportion.h"
#include "base/text.h"
#include "base/units.h"
#include "trace/report/baseline.h"
#include "trace/report/opening.h"
#include "trace/report/slow_calls.h"
#include "trace/report/workflow.h"

namespace inquest::trace {
namespace {

constexpr std::size_t kTableRows = 10;
constexpr std::size_t kThreadRows = 6;
constexpr std::size_t kBarWidth = 72;
// One for each part that is listed. The last stands for the rest.
constexpr std::string_view kFills = "#=+*o~x-.";

std::string share_text(std::uint64_t part_ns, std::uint64_t whole_ns) {
    return format_share(static_cast<double>(part_ns) / static_cast<double>(whole_ns));
}

std::string bar_and_parts(const Run& run) {
    const ThreadAccount& path = run.account.path;
    std::vector<std::uint64_t> times_ns;
    std::string rows;
    std::uint64_t rest_ns = path.wall_ns;
    const auto add = [&](char fill, std::uint64_t ns, const std::string& text) {
        times_ns.push_back(ns);
        rows += fmt::format("  {} {:>9} {:>6}  {}\n", fill, time_text(ns), share_text(ns, path.wall_ns), text);
    };
    for (const Part& part : path.parts) {
        if (times_ns.size() + 1 == kFills.size() || (part.total_ns * 100 < path.wall_ns && part.total_ns != rest_ns)) {
            break;
        }
        add(kFills[times_ns.size()], part.total_ns, part_text(run, part.reason));
        rest_ns -= part.total_ns;
    }
    const auto listed = times_ns.size();
    if (rest_ns != 0) {
        add(kFills.back(), rest_ns, counted(path.parts.size() - listed, "smaller part"));
    }
    std::string bar;
    const auto widths = apportion(kBarWidth, times_ns);
    for (std::size_t place = 0; place < widths.size(); ++place) {
        bar.append(widths[place], place < listed ? kFills[place] : kFills.back());
    }
    return fmt::format("\n  [{}]\n{}", bar, rows);
}

std::string thread_accounts(const Run& run) {
    auto out =
        fmt::format("\nThat is the critical path through {} threads. Each has its own account, the busiest first:\n",
                    run.account.thread_count);
    for (const ThreadAccount& thread : run.account.threads | std::views::take(kThreadRows)) {
        std::vector<std::string> parts;
        for (const Part& part : thread.parts) {
            if (parts.empty() || (parts.size() < 3 && part.total_ns * 10 >= thread.wall_ns)) {
                parts.push_back(fmt::format("{} {}", share_text(part.total_ns, thread.wall_ns), label_of(part.reason)));
            }
        }
        out += fmt::format("  {:>9}  {}: {}\n", time_text(thread.wall_ns), thread.thread, join(parts, "; "));
    }
    return out;
}

std::string opening(const Run& run) {
    auto out = fmt::format("\n{}\n", headline(run));
    if (!run.account.path.parts.empty()) {
        out += bar_and_parts(run);
    }
    if (run.account.thread_count > 1) {
        out += thread_accounts(run);
    }
    const auto said = remarks(run);
    return said.empty() ? out : fmt::format("{}\n{}\n", out, join(said, "\n"));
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
        const bool enters_subsystem = function.subsystem != outer.subsystem &&
                                      (function.role == Role::function || function.role == Role::tracepoint);
        out += fmt::format("{:>9} {:>9} {:>8}  {}{}{}{}{}\n", time_text(node.times.total_ns - node.times.runnable_ns),
                           time_text(node.times.waited_ns), node.times.calls, indent, joint,
                           function.role == Role::wait ? "(" + function.name + ")" : function.name,
                           enters_subsystem ? fmt::format(" [{}]", function.subsystem) : "",
                           node.times.anomalies != 0 ? fmt::format("  <- {} slow", node.times.anomalies) : "");
        draw_branch(graph, shown, child, parent == kRootNode ? "" : indent + (last ? "  " : "| "), out);
    }
}

std::string call_tree(const CallGraph& graph, std::size_t rows) {
    const auto order = workflow_of(graph).nodes;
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

std::string subsystem_table(const Run& run) {
    auto out =
        fmt::format("\n{:>9} {:>9} {:>8}  subsystem, by its traced functions' own time\n", "ran", "slept", "calls");
    for (const auto& [name, calls, ran_ns, waited_ns] : times_by_subsystem(run)) {
        out += fmt::format("{:>9} {:>9} {:>8}  {}\n", time_text(ran_ns), time_text(waited_ns), calls, name);
    }
    return out;
}

std::string heaviest_functions(const Run& run, const std::vector<FunctionId>& listed) {
    auto out = fmt::format("\n{:>9} {:>9} {:>8} {:>9} {:>9}  function, by its own time\n", "ran", "slept", "calls",
                           "median", "longest");
    for (const FunctionId id : listed | std::views::take(kTableRows)) {
        const Function& function = run.graph.functions[id];
        const Times& times = function.times;
        out += fmt::format("{:>9} {:>9} {:>8} {:>9} {:>9}  {} [{}]\n", time_text(times.self_ns - times.self_waited_ns),
                           time_text(times.self_waited_ns), times.calls,
                           time_text(std::min(function.latencies.quantile_ns(0.5), function.longest_ns)),
                           time_text(function.longest_ns), function.name, function.subsystem);
    }
    return out;
}

std::string slow_calls(const Run& run) {
    auto out = run.graph.anomalies.empty() ? "\nNo call stood out from the others of its function.\n"
                                           : fmt::format("\nSlow calls: {}\n", run.graph.anomaly_count);
    for (const auto groups = slow_groups(run); const auto& [members, text] : groups | std::views::take(kTableRows)) {
        const Anomaly& worst = run.graph.anomalies[members.front()];
        out += fmt::format("{:>5} x {} {}\n        {}\n", members.size(), run.graph.functions[worst.function].name,
                           text, path_text(run, worst));
    }
    return out + blind_spot(run) + "\n";
}

std::string comparison(const Run& run) {
    const auto [sentences, changes] = compare_with_baseline(run);
    auto out = fmt::format("\n{}\n", join(sentences, "\n"));
    if (!changes.empty()) {
        out += fmt::format("{:>19} {:>19} {:>19}\n", "calls", "own time", "for each call");
        out += fmt::format("{0:>9} {1:>9} {0:>9} {1:>9} {0:>9} {1:>9}  function\n", "before", "now");
    }
    for (const auto& [id, before, scale] : changes | std::views::take(kTableRows)) {
        const auto& [name, now] = std::tie(run.graph.functions[id].name, run.graph.functions[id].times);
        out += fmt::format(
            "{:>9} {:>9} {:>9} {:>9} {:>9} {:>9}  {}\n", std::llround(scale * static_cast<double>(before.calls)),
            now.calls, time_text(std::llround(scale * static_cast<double>(before.self_ns))), time_text(now.self_ns),
            time_text(before.calls == 0 ? 0 : before.self_ns / before.calls), time_text(now.self_ns / now.calls), name);
    }
    return out;
}

std::string calls(const Run& run, std::size_t tree_rows) {
    const auto listed = listed_functions(run);
    std::uint64_t calls = 0;
    std::size_t reached = 0;
    for (const FunctionId id : listed) {
        if (const Function& function = run.graph.functions[id]; function.role != Role::system_call) {
            calls += function.times.calls;
            ++reached;
        }
    }
    auto out =
        fmt::format("\n{} for {}: {} to {} of {} in {}; {} lost\n", run.subsystems, run.target, counted(calls, "call"),
                    reached, counted(run.probe_count, run.tracepoints_only ? "tracepoint" : "function"),
                    time_text(run.duration_ns), counted(run.lost_events, "event"));
    if (reached != 0) {
        out += call_tree(run.graph, tree_rows);
    }
    if (!listed.empty()) {
        out += (run.tracepoints_only ? "" : subsystem_table(run)) + heaviest_functions(run, listed) + slow_calls(run);
    }
    return out;
}

}  // namespace

std::string terminal_summary(const Run& run, std::size_t tree_rows) {
    auto out = opening(run);
    if (!run.subsystems.empty()) {
        out += calls(run, tree_rows);
    }
    if (run.baseline != nullptr) {
        out += comparison(run);
    }
    if (!run.subsystems.empty() && run.graph.runnable_ns * 20 > run.duration_ns) {
        out += fmt::format("The calls' times leave out the {} for which threads waited for a CPU.\n",
                           time_text(run.graph.runnable_ns));
    }
    for (const std::string& notice : all_notices(run)) {
        out += fmt::format("Note: {}.\n", notice);
    }
    return out;
}

}  // namespace inquest::trace
