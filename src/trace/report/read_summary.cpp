// Reads a summary.json as a baseline.
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "trace/report/files.h"

namespace inquest::trace {
namespace {

using Json = nlohmann::json;

std::uint64_t whole_number(const Json& value) {
    if (!value.is_number_unsigned() || value.get<std::uint64_t>() > (std::uint64_t{1} << 60U)) {
        throw bad_input("a count or a time is not a whole number in range");
    }
    return value.get<std::uint64_t>();
}

std::string text_of(const Json& value) {
    return printable(value.get<std::string>());
}

Baseline::Function function_of(const Json& entry) {
    Baseline::Function function;
    function.times.calls = whole_number(entry.at("calls"));
    function.times.self_ns = whole_number(entry.at("self_ns"));
    function.times.total_ns = whole_number(entry.at("total_ns"));
    function.dropped = entry.at("dropped");
    for (const Json& bucket : entry.at("usual_histogram")) {
        function.usual.add(whole_number(bucket.at(0)), whole_number(bucket.at(2)));
    }
    for (const Json& row : entry.value("usual_call", Json::array())) {
        function.usual_call.push_back({text_of(row.at(0)), static_cast<std::uint32_t>(whole_number(row.at(1))),
                                       whole_number(row.at(2)), whole_number(row.at(3)), row.at(4)});
    }
    return function;
}

Baseline::Functions functions_of(const Json& list, std::string& place) {
    Baseline::Functions functions;
    for (const Json& entry : list) {
        const auto name = text_of(entry.at("name"));
        place = fmt::format("function {}: ", name);
        functions[name] = function_of(entry);
        place.clear();
    }
    return functions;
}

void read_facts(const Json& summary, Baseline& baseline) {
    baseline.subsystems = text_of(summary.at("subsystems"));
    baseline.target = text_of(summary.at("target"));
    baseline.kernel = text_of(summary.at("kernel"));
    baseline.tracepoints_only = summary.at("engine") == "tracepoints";
    baseline.duration_ns = whole_number(summary.at("duration_ns"));
    baseline.lost_events = whole_number(summary.at("lost_events"));
    if (!summary.contains("waits")) {
        // The first release wrote neither these nor what follows.
        baseline.is_whole_command = !baseline.target.starts_with("process ") && !baseline.target.starts_with("cgroup ");
        return;
    }
    baseline.excluded = text_of(summary.at("excluded"));
    if (const Json& status = summary.at("exit_status"); !status.is_null()) {
        baseline.exit_status = static_cast<int>(whole_number(status) % 256);
        baseline.is_whole_command = true;
    }
    baseline.ran_ns = whole_number(summary.at("ran_ns"));
    auto& waits_ns = baseline.waits_ns.emplace();
    for (const Json& wait : summary.at("waits")) {
        waits_ns[wait.at("for")] += whole_number(wait.at("total_ns"));
    }
}

}  // namespace

Baseline parse_baseline(std::string_view text, const std::string& path) {
    std::string place;
    try {
        const auto summary = Json::parse(text);
        if (whole_number(summary.at("version")) != kSummaryVersion) {
            throw bad_input("another release of inquest wrote it, in a form that this one does not know");
        }
        Baseline baseline{.path = printable(path)};
        baseline.functions = functions_of(summary.at("functions"), place);
        baseline.system_calls = functions_of(summary.at("system_calls"), place);
        read_facts(summary, baseline);
        if (baseline.functions.empty() && !baseline.subsystems.empty()) {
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
