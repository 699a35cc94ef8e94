#include "trace/report/slow_calls.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include <fmt/core.h>

#include "base/text.h"

namespace inquest::trace {
namespace {

constexpr std::uint64_t kWidestGroup = 4;

std::uint64_t delay_ns(const Anomaly& anomaly) {
    return anomaly.waited() ? anomaly.waited_ns : anomaly.ran_ns;
}

std::string delay_text(const Run& run, const Anomaly& worst, const Anomaly& least) {
    const auto& functions = run.graph.functions;
    const auto from = time_text(delay_ns(least));
    const auto to = time_text(delay_ns(worst));
    auto text = fmt::format("{} {}", worst.waited() ? "waited" : "ran", from == to ? to : from + " to " + to);
    if (worst.waited() && worst.waited_for != kNone) {
        text += functions[worst.waited_for].name.substr(std::string_view("waiting").size());
    }
    const auto subject = worst.usual_of == worst.function ? "it" : "its caller " + functions[worst.usual_of].name;
    const bool by_baseline = run.judge.is_fixed(worst.usual_of);
    return fmt::format("{}; {} usually {} {}{}", text, subject, by_baseline ? "took" : "takes",
                       time_text(worst.usual_ns), by_baseline ? " in the baseline" : "");
}

}  // namespace

std::vector<SlowGroup> slow_groups(const Run& run) {
    const auto& anomalies = run.graph.anomalies;
    std::vector<std::size_t> order(anomalies.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](std::size_t place) { return delay_ns(anomalies[place]); });

    std::vector<SlowGroup> groups;
    std::map<std::tuple<NodeId, FunctionId, bool, FunctionId>, std::size_t> latest;
    for (const auto place : order) {
        const Anomaly& anomaly = anomalies[place];
        const auto [entry, is_new] = latest.try_emplace(
            {anomaly.node, anomaly.function, anomaly.waited(), anomaly.waited() ? anomaly.waited_for : kNone});
        if (is_new || delay_ns(anomaly) * kWidestGroup < delay_ns(anomalies[groups[entry->second].members.front()])) {
            entry->second = groups.size();
            groups.emplace_back();
        }
        groups[entry->second].members.push_back(place);
    }
    for (auto& [members, text] : groups) {
        text = delay_text(run, anomalies[members.front()], anomalies[members.back()]);
    }
    std::ranges::stable_sort(groups, std::greater{}, [&](const SlowGroup& group) {
        return group.members.size() * delay_ns(anomalies[group.members[group.members.size() / 2]]);
    });
    return groups;
}

std::string path_text(const Run& run, const Anomaly& anomaly) {
    std::vector<std::string> names;
    for (const FunctionId function : run.graph.path(anomaly)) {
        names.push_back(run.graph.functions[function].name);
    }
    return join(names, " > ");
}

std::string anomaly_line(const Run& run, const Anomaly& anomaly) {
    return fmt::format("slow: {} {} ({} at {:.3f} s): {}", run.graph.functions[anomaly.function].name,
                       delay_text(run, anomaly, anomaly), thread_label(run, anomaly.lane),
                       static_cast<double>(anomaly.start_ns - std::min(anomaly.start_ns, run.start_ns)) / 1e9,
                       path_text(run, anomaly));
}

std::string blind_spot(const Run& run) {
    return run.baseline != nullptr
               ? "A function with fewer than 5 calls in the baseline is judged by its earlier calls in this run."
               : "inquest learns what is usual from a function's first 30 calls. A delay in those, or in every call, "
                 "shows with --baseline.";
}

}  // namespace inquest::trace
