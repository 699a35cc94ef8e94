#include "trace/report/baseline.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace inquest::trace {
namespace {

constexpr std::size_t kMostListed = 5;

std::set<std::string_view> terms_of(std::string_view list) {
    const auto terms = split(list, ',');
    return {terms.begin(), terms.end()};
}

std::string selection_text(const std::string& subsystems, const std::string& excluded) {
    return (subsystems.empty() ? "no subsystem" : subsystems) + (excluded.empty() ? "" : " without " + excluded);
}

bool halved_or_doubled(double before, double now) {
    return now > 2 * before || before > 2 * now;
}

double mean_self_ns(const Times& times) {
    return times.calls == 0 ? 0 : static_cast<double>(times.self_ns) / static_cast<double>(times.calls);
}

class Comparer {
public:
    explicit Comparer(const Run& run)
        : run_(run),
          before_(*run.baseline),
          are_whole_(before_.is_whole_command && run.exit_status),
          scale_(are_whole_
                     ? 1
                     : static_cast<double>(run.duration_ns) / std::max(1.0, static_cast<double>(before_.duration_ns))) {
    }

    Comparison compare() {
        name_baseline();
        const auto introduced = result_.sentences.size();
        compare_waits();
        if (run_.lost_events == 0) {
            compare_system_calls();
            name_missing_functions();
        }
        compare_functions();
        if (result_.sentences.size() == introduced && result_.changes.empty()) {
            say(run_.subsystems.empty() ? "Neither the time on a CPU nor a large wait halved or doubled."
                                        : "No large wait, count of calls or function's time halved or doubled.");
        }
        return std::move(result_);
    }

private:
    void say(std::string sentence) { result_.sentences.push_back(std::move(sentence)); }
    double scaled(std::uint64_t amount) const { return scale_ * static_cast<double>(amount); }
    double longer_run_ns() const {
        return std::max(scaled(before_.duration_ns), static_cast<double>(run_.duration_ns));
    }

    void name_baseline() {
        say(are_whole_
                ? fmt::format("The baseline is {}, in which {} took {}. This run took {}.", before_.path,
                              before_.target, time_text(before_.duration_ns), time_text(run_.duration_ns))
                : fmt::format(
                      "The baseline is {}, which is {} of {}. This run is {}, so the baseline's counts and sums "
                      "are scaled to that length.",
                      before_.path, time_text(before_.duration_ns), before_.target, time_text(run_.duration_ns)));
        if (before_.target != run_.target && (before_.is_whole_command || run_.exit_status)) {
            say(fmt::format("That is not {}, so the two may differ only because they do different work.", run_.target));
        }
        if (before_.exit_status.value_or(0) != 0) {
            say(fmt::format("Its command failed with status {}.", *before_.exit_status));
        }
        if (before_.kernel != run_.kernel) {
            say(fmt::format("It ran on Linux {}, which may have other functions.", before_.kernel));
        }
        if (!before_.waits_ns) {
            say("It has no account of waits, so they are not compared.");
        }
        if (run_.lost_events != 0) {
            say("This run lost events, so its counts are not compared.");
        }
    }

    void compare_waits() {
        static const std::vector<std::pair<Use, std::string_view>> nouns{
            {Use::disk, "disks"}, {Use::rpc, "RPC servers"},   {Use::network, "network peers"},
            {Use::lock, "locks"}, {Use::pipe, "pipes"},        {Use::timer, "timers"},
            {Use::cpu, "a CPU"},  {Use::other, "other things"}};
        if (!before_.waits_ns) {
            return;
        }
        for (const auto& [use, noun] : nouns) {
            const auto earlier = before_.waits_ns->find(std::string(use_name(use)));
            const auto then_ns = earlier == before_.waits_ns->end() ? 0 : earlier->second;
            std::uint64_t now_ns = 0;
            for (const Part& wait : run_.account.waits) {
                now_ns += wait.reason.use == use ? wait.total_ns : 0;
            }
            compare_time(fmt::format("Waiting for {}", noun), then_ns, now_ns);
        }
        compare_time("Time on a CPU", before_.ran_ns, run_.account.ran_ns);
    }

    void compare_time(const std::string& subject, std::uint64_t then_ns, std::uint64_t now_ns) {
        const auto now = static_cast<double>(now_ns);
        const auto text = [](double ns) { return ns < 1 ? "none" : time_text(std::llround(ns)); };
        if (halved_or_doubled(scaled(then_ns), now) && std::abs(now - scaled(then_ns)) * 10 > longer_run_ns()) {
            say(fmt::format("{} went from {} to {}.", subject, text(scaled(then_ns)), text(now)));
        }
    }

    void compare_system_calls() {
        std::map<std::string_view, std::pair<Times, Times>> both;
        for (const auto& [name, call] : before_.system_calls) {
            both[name].first = call.times;
        }
        for (const Function& function : run_.graph.functions) {
            if (function.role == Role::system_call) {
                both[function.name].second = function.times;
            }
        }
        std::multimap<double, std::string, std::greater<>> by_cost;
        for (const auto& [name, times] : both) {
            const auto& [then, now] = times;
            const auto cost_ns = std::abs(static_cast<double>(now.total_ns) - scaled(then.total_ns));
            if (halved_or_doubled(scaled(then.calls), static_cast<double>(now.calls)) &&
                cost_ns * 20 > longer_run_ns()) {
                by_cost.emplace(cost_ns, fmt::format("Calls of {} went from {} to {}.", name,
                                                     std::llround(scaled(then.calls)), now.calls));
            }
        }
        for (std::size_t listed = 0; listed < kMostListed && !by_cost.empty(); ++listed) {
            say(std::move(by_cost.extract(by_cost.begin()).mapped()));
        }
    }

    double least_cost_ns() const {
        double then_ns = 0;
        double now_ns = 0;
        for (const auto& [name, function] : before_.functions) {
            then_ns += scaled(function.times.self_ns);
        }
        for (const FunctionId id : listed_functions(run_)) {
            now_ns += static_cast<double>(run_.graph.functions[id].times.self_ns);
        }
        return std::max(then_ns, now_ns) / 100;
    }

    void name_missing_functions() {
        std::set<std::string_view> called;
        for (const FunctionId id : listed_functions(run_)) {
            called.insert(run_.graph.functions[id].name);
        }
        const auto least_ns = least_cost_ns() * 5;
        std::vector<std::string> missing;
        for (const auto& [name, function] : before_.functions) {
            if (!called.contains(name) && scaled(function.times.self_ns) > least_ns) {
                missing.push_back(
                    fmt::format("{} ({})", name, time_text(std::llround(scaled(function.times.self_ns)))));
            }
        }
        if (!missing.empty()) {
            say(fmt::format("Only the baseline called {}.", join(missing, ", ")));
        }
    }

    void compare_functions() {
        const auto least_ns = least_cost_ns();
        std::multimap<double, Change, std::greater<>> by_cost;
        for (const FunctionId id : listed_functions(run_)) {
            const Function& function = run_.graph.functions[id];
            const auto earlier = before_.functions.find(function.name);
            const bool is_new = earlier == before_.functions.end();
            const Times then = is_new ? Times{} : earlier->second.times;
            const Times& now = function.times;
            double cost_ns = 0;
            if (halved_or_doubled(mean_self_ns(then), mean_self_ns(now))) {
                cost_ns = std::abs(mean_self_ns(now) - mean_self_ns(then)) * static_cast<double>(now.calls);
            }
            const bool has_counts = run_.lost_events == 0 && !function.dropped && (is_new || !earlier->second.dropped);
            if (has_counts && (halved_or_doubled(scaled(then.calls), static_cast<double>(now.calls)) ||
                               halved_or_doubled(scaled(then.self_ns), static_cast<double>(now.self_ns)))) {
                cost_ns = std::max(cost_ns, std::abs(static_cast<double>(now.self_ns) - scaled(then.self_ns)));
            }
            if (cost_ns > least_ns) {
                by_cost.emplace(cost_ns, Change{id, then, scale_});
            }
        }
        for (const auto& [cost_ns, change] : by_cost) {
            result_.changes.push_back(change);
        }
    }

    const Run& run_;
    const Baseline& before_;
    bool are_whole_;  // both ran a command to its end, and so did the same work
    double scale_;
    Comparison result_;
};

}  // namespace

void check_comparable(const Run& run) {
    const Baseline& before = *run.baseline;
    const auto refuse = [&](const std::string& reason, const std::string& advice) {
        return bad_input(fmt::format("this run cannot be compared with {}: {}", before.path, reason), advice);
    };
    const auto excluded = before.excluded.value_or(run.excluded);
    if (terms_of(before.subsystems) != terms_of(run.subsystems) || terms_of(excluded) != terms_of(run.excluded)) {
        throw refuse(fmt::format("that traced {}, and this traces {}", selection_text(before.subsystems, excluded),
                                 selection_text(run.subsystems, run.excluded)),
                     "trace the same subsystems in both: a function's own time depends on what else is traced");
    }
    if (before.tracepoints_only != run.tracepoints_only) {
        throw refuse("one has only tracepoints, and the other has functions", "give both runs the same --engine");
    }
    if (before.lost_events != 0) {
        throw refuse(fmt::format("that lost {}", counted(before.lost_events, "event")),
                     "record the baseline again, with a larger --buffer");
    }
}

Comparison compare_with_baseline(const Run& run) {
    return run.baseline == nullptr ? Comparison{} : Comparer(run).compare();
}

}  // namespace inquest::trace
