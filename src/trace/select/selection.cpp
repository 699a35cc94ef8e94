#include "trace/select/selection.h"

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <string_view>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace inquest::trace {
namespace {

constexpr auto kDangerous = std::to_array<std::string_view>({
    // The probes themselves run on these.
    "rcu_*",
    "__rcu_*",
    "migrate_enable",
    "migrate_disable",
    "preempt_count_*",
    "__bpf_prog_enter*",
    "__bpf_prog_exit*",
    "__bpf_tramp_*",
    "bpf_ringbuf_*",
    "__bpf_ringbuf_*",
    "bpf_get_func_ip*",
    "bpf_session_*",
    "*_from_kernel_nofault*",
    "ftrace_*",
    "fprobe_*",
    "rethook_*",
    "arch_rethook_*",
    "ktime_get_mono_fast_ns",
    "read_tsc",
    // Spinlocks' insides.
    "_raw_spin_*",
    "_raw_read_*",
    "_raw_write_*",
    "*queued_spin_lock_slowpath",
    "queued_read_lock_slowpath",
    "queued_write_lock_slowpath",
    // The idle loop, where RCU does not watch.
    "do_idle",
    "cpu_startup_entry",
    "cpu_idle_poll",
    "default_idle*",
    "arch_cpu_idle*",
    "cpuidle_enter*",
    "play_idle_precise",
    "intel_idle*",
    "acpi_idle_*",
    "mwait_idle*",
    "poll_idle",
    // These never return, or return on another stack.
    "do_exit",
    "do_group_exit",
    "do_task_dead",
    "make_task_dead",
    "kthread_exit",
    "kthread_complete_and_exit",
    "__*_sys_exit",
    "__*_sys_exit_group",
    "panic",
    "__switch_to*",
});

// Nearly every path calls these, and they take a few instructions.
constexpr auto kHotAndTiny = std::to_array<std::string_view>({
    "__cond_resched",
    "should_failslab",
    "should_fail_alloc_page",
    "should_fail_bio",
    "PageHuge",
    "page_mapping",
    "folio_mapping",
    "__mod_node_page_state",
    "__mod_zone_page_state",
    "__mod_lruvec_state",
    "__mod_memcg_lruvec_state",
});

// These run only while somebody listens to a tracepoint, as the tracer itself does, so they are not the command's work.
constexpr std::string_view kTracepointCaller = "__traceiter_";

bool matches_any(std::span<const std::string_view> patterns, std::string_view name) {
    const auto plain = name.substr(0, name.find('.'));
    return std::ranges::any_of(patterns, [&](std::string_view pattern) {
        return (pattern[0] == '*' || pattern[0] == name[0]) && glob_matches(pattern, plain);
    });
}

bool is_glob(std::string_view term) {
    return term.find_first_of("*?") != std::string_view::npos;
}

// modprobe takes dm-delay for dm_delay.
std::string as_module_name(std::string term) {
    std::ranges::replace(term, '-', '_');
    return term;
}

Error nothing_matches(const std::vector<Probe>& catalog, const std::string& term, std::string_view noun) {
    const auto what = fmt::format("no subsystem, loaded module or {} matches '{}'", noun, printable(term));
    if (term != "other" && built_in_table().find(fmt::format("\n[{}]\n", term)) != std::string_view::npos) {
        return bad_input(what, fmt::format("if it is a module, load it first: modprobe {}", term));
    }
    std::set<std::string> subsystems;
    std::vector<std::string> names;
    for (const Probe& probe : catalog) {
        subsystems.insert(probe.subsystem);
        subsystems.insert(probe.module);
        if (probe.name.size() + 2 >= term.size() && probe.name.size() <= term.size() + 2) {
            names.push_back(probe.name);
        }
    }
    subsystems.erase("");
    for (const auto& candidates : {std::vector(subsystems.begin(), subsystems.end()), names}) {
        if (auto advice = suggest(term, candidates); advice.starts_with("did you mean")) {
            return bad_input(what, advice);
        }
    }
    return bad_input(what, "inquest trace --list shows the subsystems");
}

std::vector<bool> matched_by(const std::vector<Probe>& catalog, const std::vector<std::string>& terms,
                             std::string_view noun) {
    std::vector<bool> matched(catalog.size());
    for (const std::string& term : terms) {
        const auto name = as_module_name(term);
        const auto mark = [&](const auto& fits) {
            bool any = false;
            for (std::size_t place = 0; place < catalog.size(); ++place) {
                if (fits(catalog[place]) && !catalog[place].name.starts_with(kTracepointCaller)) {
                    matched[place] = any = true;
                }
            }
            return any;
        };
        const bool found = !name.empty() &&
                           (mark([&](const Probe& probe) { return probe.subsystem == name || probe.module == name; }) ||
                            mark([&](const Probe& probe) {
                                const std::string_view full = probe.name;
                                return is_glob(name) ? glob_matches(name, full)
                                                     : full == name || full.substr(0, full.find('.')) == name;
                            }));
        if (!found) {
            throw nothing_matches(catalog, term, noun);
        }
    }
    return matched;
}

std::vector<Probe> requested(const std::vector<Probe>& catalog, const Request& request, std::string_view noun) {
    const auto wanted = matched_by(catalog, request.wanted, noun);
    const auto excluded = matched_by(catalog, request.excluded, noun);
    std::vector<Probe> probes;
    for (std::size_t place = 0; place < catalog.size(); ++place) {
        if (wanted[place] && !excluded[place]) {
            Probe& probe = probes.emplace_back(catalog[place]);
            probe.subsystem = probe.subsystem.empty() ? "kernel" : probe.subsystem;
        }
    }
    if (probes.empty()) {
        throw bad_input("--exclude leaves nothing to trace");
    }
    return probes;
}

}  // namespace

Selection select_functions(const std::vector<Probe>& catalog, const Request& request) {
    Selection selection;
    for (Probe& probe : requested(catalog, request, "function")) {
        if (matches_any(kDangerous, probe.name)) {
            selection.dangerous.push_back(std::move(probe));
        } else if (!request.keep_hot && matches_any(kHotAndTiny, probe.name) &&
                   std::ranges::find(request.wanted, probe.name) == request.wanted.end()) {
            selection.hot.push_back(std::move(probe));
        } else {
            selection.probes.push_back(std::move(probe));
        }
    }
    if (selection.probes.empty()) {
        throw selection.hot.empty()
            ? bad_input(fmt::format("nothing is left to trace: {} is not safe to probe", selection.dangerous[0].name))
            : bad_input("only very hot, tiny functions match", "add --keep-hot");
    }
    return selection;
}

Selection select_tracepoints(const std::vector<Probe>& catalog, const Request& request) {
    // What was excluded by a function's name is no mistake here.
    Request applicable = request;
    std::erase_if(applicable.excluded, [&](const std::string& term) {
        return std::ranges::none_of(catalog, [&](const Probe& probe) {
            return probe.subsystem == term || probe.module == term || glob_matches(term, probe.name);
        });
    });
    return {.probes = requested(catalog, applicable, "tracepoint")};
}

bool names_only_modules(const std::vector<Probe>& catalog, const Request& request) {
    const auto is_module = [&](const std::string& term) {
        const auto name = as_module_name(term);
        return std::any_of(catalog.rbegin(), catalog.rend(), [&](const Probe& probe) { return probe.module == name; });
    };
    return std::ranges::all_of(request.wanted, is_module) && std::ranges::all_of(request.excluded, is_module);
}

}  // namespace inquest::trace
