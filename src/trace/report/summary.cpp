// summary.json, and the web page that is built around it.
#include <algorithm>
#include <ranges>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "trace/report/files.h"
#include "trace/report/opening.h"
#include "trace/report/slow_calls.h"
#include "trace/report/workflow.h"

namespace inquest::embedded {
std::string_view trace_page();
}  // namespace inquest::embedded

namespace inquest::trace {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kMostPageNodes = 20'000;
constexpr std::size_t kMostPageGroups = 100;
constexpr std::size_t kMostPageCallsInGroup = 10;

Json histogram_json(const Latencies& latencies) {
    auto buckets = Json::array();
    for (const auto& bucket : latencies.filled_buckets()) {
        buckets.push_back({bucket.from_ns, bucket.to_ns, bucket.calls});
    }
    return buckets;
}

Json timeline_rows(const Timeline& timeline) {
    auto rows = Json::array();
    for (const TimelineRow& row : timeline) {
        rows.push_back({row.name, row.depth, row.at_ns, row.duration_ns, row.is_wait});
    }
    return rows;
}

Json part_json(const Run& run, const Part& part) {
    const Reason& reason = part.reason;
    Json out{{"for", use_name(reason.use)}, {"total_ns", part.total_ns}, {"text", part_text(run, reason)}};
    for (const auto& [key, text] : {std::pair{"on", &reason.on},
                                    {"by", &reason.by},
                                    {"request", &reason.request},
                                    {"via", &reason.via},
                                    {"system_call", &reason.call}}) {
        out[key] = text->empty() ? Json() : Json(*text);
    }
    return out;
}

Json account_json(const Run& run, const ThreadAccount& account) {
    Json out{{"thread", account.thread}, {"wall_ns", account.wall_ns}, {"parts", Json::array()}};
    for (const Part& part : account.parts) {
        out["parts"].push_back(part_json(run, part));
    }
    return out;
}

void add_account(const Run& run, Json& out) {
    out["headline"] = headline(run);
    out["remarks"] = remarks(run);
    out["subsystems_to_trace"] = subsystems_to_trace(run);
    out["account"] = account_json(run, run.account.path);
    out["ran_ns"] = run.account.ran_ns;
    out["thread_count"] = run.account.thread_count;
    for (const ThreadAccount& thread : run.account.threads) {
        out["threads"].push_back(account_json(run, thread));
    }
    for (const Part& wait : run.account.waits) {
        Json& row = out["waits"].emplace_back(part_json(run, wait));
        row["count"] = wait.count;
        row["longest_ns"] = wait.longest_ns;
    }
    for (const auto& [name, calls, ran_ns, waited_ns] : times_by_subsystem(run)) {
        out["by_subsystem"].push_back(
            {{"subsystem", name}, {"calls", calls}, {"ran_ns", ran_ns}, {"waited_ns", waited_ns}});
    }
}

void add_comparison(const Run& run, Json& out) {
    const auto [sentences, changes] = compare_with_baseline(run);
    out["comparison"] = sentences;
    for (const auto& [id, before, scale] : changes) {
        Json& entry = out["changes"].emplace_back();
        entry["function"] = run.graph.functions[id].name;
        entry["baseline_calls"] = before.calls;
        entry["baseline_self_ns"] = before.self_ns;
        entry["baseline_scale"] = scale;
    }
}

// A function that is judged by a baseline is shown beside one of the baseline's calls.
const Timeline& usual_call(const Run& run, FunctionId id) {
    const Function& function = run.graph.functions[id];
    if (run.baseline != nullptr && run.judge.is_fixed(id)) {
        if (const auto earlier = run.baseline->functions.find(function.name);
            earlier != run.baseline->functions.end() && !earlier->second.usual_call.empty()) {
            return earlier->second.usual_call;
        }
    }
    return function.usual_call;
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
    out["runnable_ns"] = function.times.runnable_ns;
    out["self_waited_ns"] = function.times.self_waited_ns;
    out["longest_ns"] = function.longest_ns;
    out["anomalies"] = function.times.anomalies;
    out["dropped"] = function.dropped;
    out["histogram"] = histogram_json(function.latencies);
    out["usual_histogram"] = histogram_json(run.judge.usual(id));
    out["usual_call"] = timeline_rows(usual_call(run, id));
    return out;
}

Json anomaly_json(const Run& run, const Anomaly& anomaly) {
    Json out;
    out["function"] = run.graph.functions[anomaly.function].name;
    out["duration_ns"] = anomaly.duration_ns;
    out["usual_ns"] = anomaly.usual_ns;
    out["usual_of"] = run.graph.functions[anomaly.usual_of].name;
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
    out["excluded"] = run.excluded;
    out["target"] = run.target;
    out["exit_status"] = run.exit_status ? Json(*run.exit_status) : Json();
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
    for (const char* list :
         {"functions", "system_calls", "edges", "anomalies", "changes", "threads", "waits", "by_subsystem"}) {
        out[list] = Json::array();
    }
    add_account(run, out);
    add_comparison(run, out);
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
    return out;
}

// Rows of [id, parent, name, subsystem, role, calls, total_ns, waited_ns, runnable_ns, anomalies], the most important
// first.
Json tree_json(const CallGraph& graph, std::vector<NodeId> order) {
    order.resize(std::min(order.size(), kMostPageNodes));
    auto rows = Json::array();
    for (const NodeId id : order) {
        const CallNode& node = graph.nodes[id];
        const Function& function = graph.functions[node.function];
        const auto* const role = function.role == Role::wait      ? "wait"
                                 : function.role == Role::handoff ? "handoff"
                                                                  : "call";
        rows.push_back({id, node.parent, function.name, function.subsystem, role, node.times.calls, node.times.total_ns,
                        node.times.waited_ns, node.times.runnable_ns, node.times.anomalies});
    }
    return rows;
}

Json slow_groups_json(const Run& run) {
    auto groups = Json::array();
    for (const auto& [members, text] : slow_groups(run)) {
        if (groups.size() == kMostPageGroups) {
            break;
        }
        const Anomaly& worst = run.graph.anomalies[members.front()];
        Json& group = groups.emplace_back();
        group = {{"text", text}, {"count", members.size()}, {"node", worst.node}, {"path", path_text(run, worst)}};
        for (const auto place : members | std::views::take(kMostPageCallsInGroup)) {
            const Anomaly& anomaly = run.graph.anomalies[place];
            group["calls"].push_back({{"anomaly", place},
                                      {"timeline", timeline_rows(anomaly.timeline)},
                                      {"usual", timeline_rows(usual_call(run, anomaly.judged))},
                                      {"by_baseline", run.judge.is_fixed(anomaly.judged)}});
        }
    }
    return groups;
}

}  // namespace

std::string summary_json(const Run& run) {
    return summary_of(run).dump() + "\n";
}

std::string report_html(const Run& run) {
    Json data = summary_of(run);
    auto [nodes, essential] = workflow_of(run.graph);
    data["essential_steps"] = essential;
    data["tree"] = tree_json(run.graph, std::move(nodes));
    data["slow_groups"] = slow_groups_json(run);
    data["blind_spot"] = blind_spot(run);
    for (Json& function : data["functions"]) {
        function.erase("usual_call");
        function.erase("usual_histogram");
    }
    // Inside a script element only "<" can end the text or change how it is read.
    constexpr std::string_view kMark = "@DATA@";
    std::string page(embedded::trace_page());
    return page.replace(page.find(kMark), kMark.size(), replaced(data.dump(), {{"<", "\\u003c"}}));
}

}  // namespace inquest::trace
