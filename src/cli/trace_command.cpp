#include "cli/commands.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "trace/trace.h"

namespace inquest {
namespace {

std::vector<std::string> trace_terms(const std::vector<std::string>& lists) {
    std::vector<std::string> terms;
    for (const std::string& list : lists) {
        for (const auto term : split(list, ',')) {
            if (!trim(term).empty()) {
                terms.emplace_back(trim(term));
            }
        }
    }
    return terms;
}

// The option's value if it is there, parsed, and within [least, most].
template <class Number>
Number trace_number(const Arguments& arguments, const std::string& name, auto parse, Number fallback,
                    std::pair<Number, Number> range, std::string_view example) {
    if (!arguments.has(name)) {
        return fallback;
    }
    const auto value = parse(arguments.value(name));
    if (!value || std::cmp_less(*value, range.first) || std::cmp_greater(*value, range.second)) {
        throw bad_input(fmt::format("--{} cannot be '{}'", name, arguments.value(name)),
                        fmt::format("give {}", example));
    }
    return static_cast<Number>(*value);
}

trace::EngineChoice trace_engine(const std::string& name) {
    const std::vector<std::string> names{"auto", "kprobe-multi", "ftrace", "tracepoints"};
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
        throw bad_input(fmt::format("no engine is called '{}'", name), suggest(name, names));
    }
    return static_cast<trace::EngineChoice>(found - names.begin());
}

trace::Options trace_options(const Arguments& arguments) {
    trace::Options options{.engine = trace_engine(arguments.value("engine", "auto")),
                           .out = arguments.value("out"),
                           .baseline = arguments.value("baseline"),
                           .summary = arguments.value("summary")};
    options.request = {.wanted = trace_terms({arguments.subject}), .keep_hot = arguments.has("keep-hot")};
    if (arguments.has("exclude")) {
        options.request.excluded = trace_terms(arguments.options.at("exclude"));
    }
    options.target = {
        .command = arguments.rest,
        .pid = trace_number<pid_t>(arguments, "pid", parse_number<pid_t>, 0, {1, INT32_MAX}, "a process's id"),
        .cgroup = arguments.value("cgroup")};
    options.duration_ns =
        trace_number<std::uint64_t>(arguments, "duration", parse_duration_ns, 0, {1, INT64_MAX}, "a time such as 30s");
    options.shortest_slow_ns = trace_number(arguments, "min-slow", parse_duration_ns, options.shortest_slow_ns,
                                            {1, INT64_MAX}, "a time such as 200us");
    options.buffer_bytes = trace_number(arguments, "buffer", parse_bytes, options.buffer_bytes, {1 << 16, 1 << 30},
                                        "a size from 64KiB to 1GiB");
    options.tree_rows = trace_number(arguments, "limit", parse_number<std::size_t>, options.tree_rows, {0, SIZE_MAX},
                                     "a number of rows, or 0 for all");
    return options;
}

int run_trace_command(const Arguments& arguments) {
    const auto options = trace_options(arguments);
    if (arguments.has("list")) {
        std::fputs(trace::subsystem_list(options.engine).c_str(), stdout);
        return 0;
    }
    if (options.request.wanted.empty() && (arguments.has("dry-run") || arguments.has("exclude"))) {
        throw bad_input("list the subsystems to trace", "inquest trace --list shows them");
    }
    if (arguments.has("dry-run")) {
        std::fputs(trace::probe_list(options).c_str(), stdout);
        return 0;
    }
    const auto& [command, pid, cgroup] = options.target;
    if ((command.empty() ? 0 : 1) + (pid == 0 ? 0 : 1) + (cgroup.empty() ? 0 : 1) != 1) {
        throw bad_input("give one target: --pid N, --cgroup DIR or -- COMMAND",
                        arguments.subject.empty()
                            ? "inquest trace -- ls"
                            : fmt::format("inquest trace {} -- ls", shell_quoted(arguments.subject)));
    }
    return trace::run_trace(options);
}

}  // namespace

Command trace_command() {
    return {
        .name = "trace",
        .summary = "Say where a command's time went, what it waited for, and which calls were slow",
        .subject = "SUBSYSTEMS",
        .subject_is_optional = true,
        .rest = "COMMAND",
        .options = {{"pid", "N", "Trace this process, its threads and its children, in place of a command"},
                    {"cgroup", "DIR", "Trace every process in this cgroup v2 subtree, in place of a command"},
                    {"out", "DIR", "Write report.html, summary.json, graph.dot and trace.json here"},
                    {"summary", "FILE",
                     "Write the summary here, or to standard output for - (default: standard error for a command)"},
                    {"baseline", "DIR", "Judge calls by an earlier run's --out directory, and show what changed"},
                    {"duration", "TIME", "Stop after this long; until then, follow children that outlive the command"},
                    {"list", "", "Show the subsystems and their sizes"},
                    {"dry-run", "", "Show the functions that would be traced"},
                    {"exclude", "NAMES", "Leave out these subsystems, functions or globs", true},
                    {"keep-hot", "", "Trace very hot, tiny functions too"},
                    {"min-slow", "TIME", "Never flag a call shorter than this (default 1ms)"},
                    {"limit", "N", "Rows of the call tree (default 40; 0 for all)"},
                    {"buffer", "SIZE", "The kernel's buffer for events (default 32MiB)"},
                    {"engine", "NAME", "auto, kprobe-multi, ftrace or tracepoints"}},
        .footer =
            "Without SUBSYSTEMS, only the account of the time is kept, which costs little.\n"
            "SUBSYSTEMS is a list with commas: vfs, block, mm, sched, net, tcp, udp, a file system, a loaded module,\n"
            "a function, or a glob such as 'ext4_da_*'. For example:\n"
            "  inquest trace -- tar cf /mnt/a.tar data\n"
            "  inquest trace nfs,sunrpc --out report -- dd if=/mnt/f of=/dev/null",
        .run = run_trace_command,
    };
}

}  // namespace inquest
