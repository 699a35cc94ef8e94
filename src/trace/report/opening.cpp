#include "trace/report/opening.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"

namespace inquest::trace {
namespace {

std::string share_text(const Part& part, const ThreadAccount& account) {
    return fmt::format("{} ({})", time_text(part.total_ns),
                       format_share(static_cast<double>(part.total_ns) / static_cast<double>(account.wall_ns)));
}

bool is_tracing_cost(const Part& part) {
    return part.reason.what.find("inquest") != std::string::npos;
}

Part tracing_cost(const ThreadAccount& account) {
    Part cost;
    for (const Part& part : account.parts) {
        cost.total_ns += is_tracing_cost(part) ? part.total_ns : 0;
    }
    return cost;
}

// Of a target with several threads or programs, the reader wants to know whose time it was.
bool names_program(const Run& run, const Reason& reason) {
    return run.account.thread_count > 1 && !reason.program.empty() && !run.target.starts_with(reason.program);
}

bool reached_probes(const Run& run) {
    return std::ranges::any_of(run.graph.functions, [](const Function& function) {
        return function.times.calls != 0 && (function.role == Role::function || function.role == Role::tracepoint);
    });
}

}  // namespace

std::string part_text(const Run& run, const Reason& reason) {
    std::vector<std::string> details;
    if (!reason.request.empty()) {
        details.push_back(reason.request + " requests");
    }
    if (!reason.via.empty()) {
        details.push_back("through " + reason.via);
    }
    if (names_program(run, reason)) {
        details.push_back(reason.call.empty() ? "in " + reason.program
                                              : fmt::format("in {} of {}", reason.call, reason.program));
    } else if (!reason.call.empty()) {
        details.push_back("in " + reason.call);
    }
    auto text = label_of(reason);
    text += details.empty() ? "" : fmt::format(" ({})", join(details, ", "));
    return reason.held_up.empty() ? text : fmt::format("{}, while {}", text, reason.held_up);
}

std::string headline(const Run& run) {
    const ThreadAccount& path = run.account.path;
    if (path.parts.empty()) {
        return fmt::format("No thread of {} was seen in {}.", run.target, time_text(run.duration_ns));
    }
    std::string text;
    if (run.exit_status && !run.account.follows_busiest) {
        text = fmt::format("{}{} took {}, and spent", run.target,
                           run.account.outlasts_command ? " and its children" : "", time_text(path.wall_ns));
    } else if (run.account.thread_count == 1) {
        text = fmt::format("Of {}, {} spent", time_text(path.wall_ns), run.target);
    } else {
        text = fmt::format("Of {}, the busiest chain of work in {}, which ends at {}, spent", time_text(path.wall_ns),
                           run.target, path.thread);
    }
    const Part& first = path.parts.front();
    if (const auto own = std::ranges::find_if_not(path.parts, is_tracing_cost);
        is_tracing_cost(first) && own != path.parts.end()) {
        return fmt::format("{} {} being traced; the largest other part is {} {}.", text,
                           share_text(tracing_cost(path), path), share_text(*own, path), part_text(run, own->reason));
    }
    text += fmt::format(" {} {}", share_text(first, path), part_text(run, first.reason));
    if (path.parts.size() > 1 && path.parts[1].total_ns * 2 > first.total_ns) {
        text += fmt::format(" and {} {}", share_text(path.parts[1], path), part_text(run, path.parts[1].reason));
    }
    return text + ".";
}

std::vector<std::string> subsystems_to_trace(const Run& run) {
    std::vector<std::string> names;
    const auto add = [&](std::string_view list) {
        for (const auto name : split(list, ',')) {
            if (!name.empty() && std::ranges::count(names, name) == 0) {
                names.emplace_back(name);
            }
        }
    };
    for (const auto& [reason, total_ns, count, longest_ns] : run.account.path.parts) {
        if (total_ns * 10 < run.account.path.wall_ns) {
            break;
        }
        const auto has = [&](std::string_view name) {
            return std::ranges::count(split(reason.subsystems, ','), name) != 0;
        };
        switch (reason.use) {
            case Use::kernel: add(reason.on); break;
            case Use::disk: add(reason.subsystems + ",block"); break;
            case Use::rpc: add(reason.subsystems + (has("nfs") ? ",sunrpc" : "")); break;
            case Use::network: add(has("net") || reason.on.empty() ? reason.subsystems : "net,tcp"); break;
            case Use::lock:
            case Use::other:
                add(reason.what.find("kernel") != std::string::npos || reason.what == "something in" ? reason.subsystems
                                                                                                     : "");
                break;
            default: break;
        }
    }
    const auto traced = split(run.subsystems, ',');
    const auto is_traced = [&](const std::string& name) { return std::ranges::count(traced, name) != 0; };
    return std::ranges::all_of(names, is_traced) ? std::vector<std::string>{} : names;
}

std::vector<std::string> remarks(const Run& run) {
    std::vector<std::string> said;
    if (run.exit_status.value_or(0) != 0) {
        said.push_back(
            fmt::format("The command failed with status {}, so it may not have done its work.", *run.exit_status));
    }
    if (!run.subsystems.empty() && !reached_probes(run)) {
        said.push_back(fmt::format("It reached none of the {} of {}.",
                                   counted(run.probe_count, run.tracepoints_only ? "tracepoint" : "function"),
                                   run.subsystems));
    }
    const ThreadAccount& path = run.account.path;
    if (!run.subsystems.empty() && tracing_cost(path).total_ns * 4 > path.wall_ns) {
        said.emplace_back(
            "Tracing these calls slowed it down a lot. Name no subsystem for an account that costs little.");
    }
    if (const auto next = subsystems_to_trace(run); !next.empty()) {
        said.push_back(fmt::format("To see the kernel's calls behind this, trace {}.", join(next, ",")));
    } else if (run.subsystems.empty() && !path.parts.empty()) {
        said.emplace_back("No subsystem of the kernel has a tenth of the time, so tracing one would explain little.");
    }
    return said;
}

}  // namespace inquest::trace
