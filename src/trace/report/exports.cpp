// The files for other tools: Graphviz and Perfetto.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/units.h"
#include "trace/report/files.h"

namespace inquest::trace {
namespace {

// For printable text, JSON and DOT quote alike.
std::string in_quotes(std::string_view text) {
    return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

double share_of(std::uint64_t part, std::uint64_t whole) {
    return std::sqrt(std::min(1.0, static_cast<double>(part) / static_cast<double>(std::max<std::uint64_t>(whole, 1))));
}

std::string dot_node(const Function& function, std::uint64_t heaviest_ns) {
    const auto anomalies = function.times.anomalies;
    return fmt::format(
        "    {} [label=\"\\N\\n{} calls, {}{}\", fillcolor=\"0.1 {:.2f} 1\"{}];\n", in_quotes(function.name),
        function.times.calls, format_duration_ns(static_cast<double>(function.times.total_ns)),
        anomalies != 0 ? fmt::format(", {} slow", anomalies) : "", 0.7 * share_of(function.times.total_ns, heaviest_ns),
        anomalies != 0 ? ", color=red, penwidth=3" : "");
}

}  // namespace

std::string graph_dot(const Run& run) {
    const auto& functions = run.graph.functions;
    const auto edges = run.graph.edges();
    std::map<std::string, std::set<FunctionId>> by_subsystem;
    std::uint64_t heaviest_ns = 0;
    for (const FunctionId id : listed_functions(run)) {
        by_subsystem[functions[id].subsystem].insert(id);
        heaviest_ns = std::max(heaviest_ns, functions[id].times.total_ns);
    }
    for (const Edge& edge : edges) {
        by_subsystem[functions[edge.caller].subsystem].insert(edge.caller);
    }

    std::string out =
        "digraph trace {\n  rankdir=LR;\n  fontname=Helvetica;\n"
        "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=10];\n"
        "  edge [fontname=Helvetica, fontsize=9];\n";
    for (const auto& [subsystem, members] : by_subsystem) {
        out +=
            fmt::format("  subgraph {} {{\n    label={};\n", in_quotes("cluster_" + subsystem), in_quotes(subsystem));
        for (const FunctionId id : members) {
            out += dot_node(functions[id], heaviest_ns);
        }
        out += "  }\n";
    }
    for (const Edge& edge : edges) {
        out += fmt::format("  {} -> {} [label={}, penwidth={:.1f}{}];\n", in_quotes(functions[edge.caller].name),
                           in_quotes(functions[edge.callee].name), edge.calls,
                           0.5 + (4 * share_of(edge.total_ns, heaviest_ns)), edge.async ? ", style=dashed" : "");
    }
    return out + "}\n";
}

std::string timeline_json(const Run& run) {
    std::vector<std::string> heads(run.graph.functions.size());
    std::set<LaneId> lanes;
    std::string out = R"({"displayTimeUnit":"ns","traceEvents":[)";
    out += fmt::format(R"({{"ph":"M","pid":1,"name":"process_name","args":{{"name":{}}}}})", in_quotes(run.target));

    // Microseconds, written from integers: rounding could make a call outlast its caller.
    const auto add_time = [&](std::string_view key, std::uint64_t ns) {
        const auto fraction = std::to_string(1000 + (ns % 1000));
        out.append(key).append(std::to_string(ns / 1000)).append(".").append(fraction, 1);
    };
    for (const Span& span : run.graph.spans) {
        std::string& head = heads[span.function];
        if (head.empty()) {
            const Function& function = run.graph.functions[span.function];
            head = fmt::format(",\n{{\"ph\":\"X\",\"pid\":1,\"name\":{},\"cat\":{},\"tid\":", in_quotes(function.name),
                               in_quotes(function.subsystem.empty() ? "handoff" : function.subsystem));
        }
        lanes.insert(span.lane);
        out.append(head).append(std::to_string(span.lane));
        add_time(",\"ts\":", span.start_ns - std::min(span.start_ns, run.start_ns));
        add_time(",\"dur\":", span.duration_ns);
        out += '}';
    }
    for (const Anomaly& anomaly : run.graph.anomalies) {
        lanes.insert(anomaly.lane);
        out += fmt::format(",\n{{\"ph\":\"i\",\"s\":\"t\",\"pid\":1,\"tid\":{},\"name\":{},\"cat\":\"anomaly\"",
                           anomaly.lane, in_quotes("slow: " + run.graph.functions[anomaly.function].name));
        add_time(",\"ts\":", anomaly.start_ns - std::min(anomaly.start_ns, run.start_ns));
        out += '}';
    }
    for (const LaneId lane : lanes) {
        out += fmt::format(",\n{{\"ph\":\"M\",\"pid\":1,\"tid\":{},\"name\":\"thread_name\",\"args\":{{\"name\":{}}}}}",
                           lane, in_quotes(thread_label(run, lane)));
    }
    return out + "]}\n";
}

}  // namespace inquest::trace
