// summary.json, both ways, and the web page that is built around it.
#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "trace/report/files.h"

namespace inquest::embedded {
std::string_view trace_page();
std::string_view trace_style();
std::string_view trace_script();
}  // namespace inquest::embedded

namespace inquest::trace {
namespace {

using Json = nlohmann::json;

constexpr int kSummaryVersion = 1;
constexpr std::size_t kMostPageNodes = 20'000;

Json histogram_json(const Latencies& latencies) {
    auto buckets = Json::array();
    for (const auto& bucket : latencies.filled_buckets()) {
        buckets.push_back({bucket.from_ns, bucket.to_ns, bucket.calls});
    }
    return buckets;
}

Json function_json(const Run& run, FunctionId id) {
    const Function& function = run.graph.functions[id];
    Json out;
    out["name"] = function.name;
    out["subsystem"] = function.subsystem;
    out["calls"] = function.times.calls;
    out["async_calls"] = function.async_calls;
    out["total_ns"] = function.times.total_ns;
    out["self_ns"] = function.times.self_ns;
    out["waited_ns"] = function.times.waited_ns;
    out["longest_ns"] = function.longest_ns;
    out["anomalies"] = function.times.anomalies;
    out["dropped"] = function.dropped;
    out["histogram"] = histogram_json(function.latencies);
    out["usual_histogram"] = histogram_json(run.judge.usual(id));
    return out;
}

Json anomaly_json(const Run& run, const Anomaly& anomaly) {
    Json out;
    out["function"] = run.graph.functions[anomaly.function].name;
    out["duration_ns"] = anomaly.duration_ns;
    out["usual_ns"] = anomaly.usual_ns;
    out["waited_ns"] = anomaly.waited_ns;
    out["ran_ns"] = anomaly.ran_ns;
    out["state"] = anomaly.waited() ? "waited" : "ran";
    out["at_ns"] = anomaly.start_ns - std::min(anomaly.start_ns, run.start_ns);
    out["thread"] = thread_label(run, anomaly.lane);
    out["system_call"] = nullptr;
    out["path"] = Json::array();
    for (const FunctionId step : run.graph.path(anomaly)) {
        const Function& function = run.graph.functions[step];
        if (function.role == Role::system_call) {
            out["system_call"] = function.name;
        }
        if (is_listed(run, step)) {
            out["path"].push_back(function.name);
        }
    }
    return out;
}

Json summary_of(const Run& run) {
    const CallGraph& graph = run.graph;
    Json out;
    out["version"] = kSummaryVersion;
    out["subsystems"] = run.subsystems;
    out["target"] = run.target;
    out["kernel"] = run.kernel;
    out["engine"] = run.engine;
    out["probes"] = run.probe_count;
    out["duration_ns"] = run.duration_ns;
    out["attach_ns"] = run.attach_ns;
    out["detach_ns"] = run.detach_ns;
    out["runnable_ns"] = graph.runnable_ns;
    out["lost_events"] = run.lost_events;
    out["missed_exits"] = graph.missed_exits;
    out["anomaly_count"] = graph.anomaly_count;
    out["calls_outside_timeline"] = graph.calls_outside_timeline;
    out["notices"] = all_notices(run);
    for (const char* list : {"functions", "system_calls", "edges", "anomalies", "changes"}) {
        out[list] = Json::array();
    }
    for (const FunctionId id : listed_functions(run)) {
        out["functions"].push_back(function_json(run, id));
    }
    for (FunctionId id = 0; id < graph.functions.size(); ++id) {
        if (graph.functions[id].role == Role::system_call) {
            out["system_calls"].push_back(function_json(run, id));
        }
    }
    for (const Edge& edge : graph.edges()) {
        if (is_listed(run, edge.caller)) {
            Json& entry = out["edges"].emplace_back();
            entry["caller"] = graph.functions[edge.caller].name;
            entry["callee"] = graph.functions[edge.callee].name;
            entry["calls"] = edge.calls;
            entry["async_calls"] = edge.async_calls;
            entry["total_ns"] = edge.total_ns;
            entry["async"] = edge.async;
        }
    }
    for (const Anomaly& anomaly : graph.anomalies) {
        out["anomalies"].push_back(anomaly_json(run, anomaly));
    }
    for (const auto& [id, before] : changes_from_baseline(run)) {
        Json& entry = out["changes"].emplace_back();
        entry["function"] = graph.functions[id].name;
        entry["baseline_calls"] = before.calls;
        entry["baseline_self_ns"] = before.self_ns;
    }
    return out;
}

// Rows of [id, parent, name, subsystem, calls, total_ns, self_ns, waited_ns, anomalies], the most important first.
Json tree_json(const CallGraph& graph) {
    auto order = nodes_by_importance(graph);
    order.resize(std::min(order.size(), kMostPageNodes));
    auto rows = Json::array();
    for (const NodeId id : order) {
        const CallNode& node = graph.nodes[id];
        const Function& function = graph.functions[node.function];
        rows.push_back({id, node.parent, function.name, function.subsystem, node.times.calls, node.times.total_ns,
                        node.times.self_ns, node.times.waited_ns, node.times.anomalies});
    }
    return rows;
}

std::uint64_t whole_number(const Json& value) {
    if (!value.is_number_unsigned() || value.get<std::uint64_t>() > (std::uint64_t{1} << 60U)) {
        throw bad_input("a count or a time is not a whole number in range");
    }
    return value.get<std::uint64_t>();
}

BaselineFunction baseline_function(const Json& entry) {
    BaselineFunction function;
    function.times.calls = whole_number(entry.at("calls"));
    function.times.self_ns = whole_number(entry.at("self_ns"));
    for (const Json& bucket : entry.at("usual_histogram")) {
        function.usual.add(whole_number(bucket.at(0)), whole_number(bucket.at(2)));
    }
    return function;
}

}  // namespace

std::string summary_json(const Run& run) {
    return summary_of(run).dump() + "\n";
}

std::string report_html(const Run& run) {
    Json data = summary_of(run);
    data["tree"] = tree_json(run.graph);
    // Inside a script element only "<" can end the text or change how it is read.
    const auto escaped = replaced(data.dump(), {{"<", "\\u003c"}});
    std::string page(embedded::trace_page());
    const auto fill = [&](std::string_view mark, std::string_view text) {
        page.replace(page.find(mark), mark.size(), text);
    };
    fill("/*STYLE*/", embedded::trace_style());
    fill("/*SCRIPT*/", embedded::trace_script());
    fill("/*DATA*/", escaped);
    return page;
}

Baseline parse_baseline(std::string_view text, const std::string& path) {
    std::string place;
    try {
        const auto summary = Json::parse(text);
        if (whole_number(summary.at("version")) != kSummaryVersion) {
            throw bad_input("another release of inquest wrote it, in a form that this one does not know");
        }
        Baseline baseline;
        for (const Json& entry : summary.at("functions")) {
            const auto name = entry.at("name").get<std::string>();
            place = fmt::format("function {}: ", name);
            baseline[name] = baseline_function(entry);
            place.clear();
        }
        if (baseline.empty()) {
            throw bad_input("that run saw no call");
        }
        return baseline;
    } catch (const std::exception& error) {
        std::string_view reason = error.what();
        if (reason.starts_with("[json.")) {
            reason.remove_prefix(reason.find(' ') + 1);
        }
        throw bad_input(printable(fmt::format("{} is no baseline: {}{}", path, place, reason.substr(0, 300))),
                        "give --baseline the --out directory of an earlier trace");
    }
}

}  // namespace inquest::trace
