// One trace from start to end: attach, read until the target ends, detach, report.
#include <malloc.h>
#include <poll.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <map>
#include <unordered_map>

#include <fmt/core.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/output.h"
#include "base/text.h"
#include "bpf/kernel.h"
#include "trace/attach.h"
#include "trace/capture/system_calls.h"
#include "trace/graph/merge.h"
#include "trace/graph/recorder.h"
#include "trace/report/files.h"
#include "trace/report/slow_calls.h"
#include "trace/report/terminal.h"
#include "trace/trace.h"

namespace inquest::trace {
namespace {

constexpr std::int64_t kRoundNs = 10'000'000;
constexpr std::int64_t kRoundWithoutCallsNs = 100'000'000;
// Another CPU may have read the clock for an event that it has not finished writing.
constexpr std::uint64_t kSettleNs = 5'000'000;
constexpr std::uint64_t kReviewNs = 200'000'000;
constexpr std::size_t kMostLinesEachReview = 50;
constexpr std::uint64_t kSystemCallNumbers = std::uint64_t{2} * TRACE_32_BIT_CALL;
constexpr std::size_t kMostWaitNames = 1000;
constexpr std::size_t kLargestBaselineBytes = std::size_t{64} << 20U;

std::uint64_t clock_ns() {
    return static_cast<std::uint64_t>(monotonic_ns());
}

// A reader that has stopped must not stop the trace.
void say(std::string_view line) {
    if (pollfd error_output{STDERR_FILENO, POLLOUT, 0}; poll(&error_output, 1, 0) == 1) {
        log_info(line.substr(0, PIPE_BUF - 1));
    }
}

class Session {
public:
    Session(const Options& options, std::optional<Baseline> baseline, Target& target)
        : options_(options),
          baseline_(std::move(baseline)),
          target_(target),
          judge_(options.shortest_slow_ns),
          run_{.graph = graph_, .judge = judge_, .baseline = baseline_ ? &*baseline_ : nullptr},
          attachment_(attach(options, target)),
          recorder_(graph_, judge_, names()),
          streams_(1 + attachment_.engine->stream_count()) {
        graph_.keeps_spans = !options.out.empty();
        run_.subsystems = printable(join(options.request.wanted, ","));
        run_.excluded = printable(join(options.request.excluded, ","));
        run_.target = target.description();
        run_.kernel = kernel_release();
        run_.engine = attachment_.engine_name;
        run_.tracepoints_only = attachment_.tracepoints_only;
        run_.probe_count = attachment_.probes.size();
        run_.notices = attachment_.notices;
        if (baseline_) {
            check_comparable(run_);
        }
        // The list of all functions and the kernel's types took tens of megabytes, which a long run should not keep.
        malloc_trim(0);
    }

    void record(std::uint64_t began_ns) {
        Follower& follower = *attachment_.follower;
        follower.attach(target_, streams_.front());
        std::ranges::copy(follower.notices(), std::back_inserter(run_.notices));
        run_.attach_ns = clock_ns() - began_ns;
        say(fmt::format("ready: tracing {}{}", run_.target, target_.is_command() ? "" : "; Ctrl-C ends it"));
        run_.start_ns = clock_ns();
        const auto stop_ns = target_.start() ? follow() : run_.start_ns;
        run_.duration_ns = stop_ns - run_.start_ns;
        run_.exit_status = target_.status();
        if (target_.has_ended()) {
            // A command's last RPCs and packets are cleaned up just after it.
            target_.wait(kRoundNs);
        }
        const auto end_ns = clock_ns();
        note_losses(follower.lost_events(), attachment_.engine->lost_events());
        read_until(end_ns);
        follower.close_gaps(end_ns);
        recorder_.finish(end_ns);
        announce(judge_.confirmed_by(UINT64_MAX));
        for (const auto& [lane, name] : follower.names()) {
            run_.thread_names[lane] = printable(name);
        }
        run_.account = follower.accountant().finish(end_ns, run_.exit_status.has_value(), options_.duration_ns != 0);
        if (target_.has_ended() && !run_.account.still_there.empty()) {
            run_.notices.push_back(
                fmt::format("children still ran when the trace ended ({}); {} --duration follows them",
                            join(run_.account.still_there, ", "), options_.duration_ns == 0 ? "a" : "a longer"));
        }
    }

    void detach() {
        if (!attachment_.probes.empty()) {
            say("detaching");
        }
        const auto start_ns = clock_ns();
        attachment_.engine.reset();
        attachment_.follower.reset();
        run_.detach_ns = clock_ns() - start_ns;
    }

    const Run& run() const { return run_; }

private:
    // Returns when the trace was over.
    std::uint64_t follow() {
        const auto last_ns = options_.duration_ns == 0 ? UINT64_MAX : run_.start_ns + options_.duration_ns;
        const std::uint64_t round_ns = attachment_.probes.empty() ? kRoundWithoutCallsNs : kRoundNs;
        for (auto reviewed_ns = run_.start_ns;;) {
            target_.wait(static_cast<std::int64_t>(std::min(round_ns, last_ns - std::min(last_ns, clock_ns()))));
            const auto now_ns = clock_ns();
            if (now_ns >= last_ns || target_.is_given_up() || (target_.has_ended() && options_.duration_ns == 0)) {
                return now_ns;
            }
            if (target_.has_ended()) {
                target_.wait(kRoundNs);
            }
            read_until(clock_ns() - kSettleNs);
            if (target_.has_ended()) {
                attachment_.follower->close_gaps(now_ns);
                if (!attachment_.follower->accountant().has_threads()) {
                    return now_ns;
                }
            }
            if (now_ns - reviewed_ns >= kReviewNs) {
                review(now_ns);
                reviewed_ns = now_ns;
            }
        }
    }

    void note_losses(std::uint64_t by_follower, std::uint64_t by_engine) {
        const bool has_no_buffer = attachment_.engine->stream_count() == 0;
        run_.lost_events = by_follower + by_engine;
        if (const auto overflowed = by_follower + (has_no_buffer ? 0 : by_engine); overflowed != 0) {
            run_.notices.push_back(fmt::format(
                "{} events were lost, so counts are too low and some time is unknown; trace less, or raise --buffer",
                overflowed));
        }
        if (has_no_buffer && by_engine != 0) {
            run_.notices.push_back(fmt::format(
                "the kernel skipped {} calls, so counts are too low: too many were open at once, or they ran inside "
                "another probe; try --engine ftrace",
                by_engine));
        }
    }

    FunctionId add(const std::string& name, const std::string& subsystem, Role role) {
        const FunctionId id = graph_.add_function(printable(name), printable(subsystem), role);
        if (baseline_) {
            if (const auto earlier = baseline_->functions.find(name); earlier != baseline_->functions.end()) {
                judge_.fix_usual(id, earlier->second.usual);
            }
        }
        return id;
    }

    // Functions enter the graph at their first call. Namesakes share an entry: the outputs go by name.
    FunctionId function_at(std::uint64_t address) {
        // Asking the kernel for a module's symbol takes 100,000 instructions.
        const auto listed = by_address_.find(address);
        const auto symbol =
            listed != by_address_.end() ? listed->second->name : attachment_.follower->symbol_at(address);
        const auto found = selected_.find(std::string_view(symbol).substr(0, symbol.find_first_of(" +")));
        if (found == selected_.end()) {
            return kNone;
        }
        auto& [probe, id] = found->second;
        if (id == kNone) {
            id = add(probe->name, probe->subsystem, Role::function);
        }
        addresses_.emplace(id, address);
        return id;
    }

    FunctionId system_call(std::uint64_t number) {
        FunctionId& id = system_calls_.at(number);
        if (id == kNone) {
            // Programs of 32 and of 64 bits have other numbers for one name.
            const auto name = system_call_name(number);
            const auto [entry, is_new] = by_name_.try_emplace(name);
            id = is_new ? entry->second = add(name, "syscall", Role::system_call) : entry->second;
        }
        return id;
    }

    FunctionId wait(std::uint64_t value) {
        const auto [known, is_new] = waits_.try_emplace(value);
        if (is_new) {
            const Reason& reason = attachment_.follower->accountant().reason(value - 1);
            auto name = label_of({.use = reason.use, .what = reason.what, .on = reason.on});
            if (by_name_.size() >= kMostWaitNames && !by_name_.contains(name)) {
                name = "waiting for one of too many things to list";
            }
            const auto [entry, is_new_name] = by_name_.try_emplace(name);
            if (is_new_name) {
                entry->second = graph_.add_function(name, std::string(use_name(reason.use)), Role::wait);
            }
            known->second = entry->second;
        }
        return known->second;
    }

    Recorder::Names names() {
        Recorder::Names names{.function_at = [this](std::uint64_t address) { return function_at(address); },
                              .system_call = [this](std::uint64_t number) { return system_call(number); },
                              .wait = [this](std::uint64_t value) { return wait(value); }};
        for (const Probe& probe : attachment_.probes) {
            if (attachment_.tracepoints_only) {
                names.tracepoints.push_back(add(probe.name, probe.subsystem, Role::tracepoint));
            } else {
                selected_.emplace(probe.name, Selected{&probe});
                by_address_.emplace(probe.address, &probe);
            }
        }
        return names;
    }

    // In slices, so that a backlog stays in the kernel's buffer and is not copied out whole.
    void read_until(std::uint64_t until_ns) {
        constexpr std::uint64_t kSliceNs = 20'000'000;
        constexpr std::uint64_t kMostSlices = 1000;
        const auto step_ns = std::max(kSliceNs, (until_ns - std::min(until_ns, read_ns_)) / kMostSlices);
        while (read_ns_ < until_ns) {
            read_ns_ = std::min(until_ns, read_ns_ + step_ns);
            read_slice(read_ns_);
        }
    }

    void read_slice(std::uint64_t until_ns) {
        auto& followed = streams_.front();
        const auto known = followed.size();
        attachment_.follower->read(until_ns, followed);
        if (streams_.size() == 1) {
            recorder_.record(followed);
            followed.clear();
            return;
        }
        for (const Event& event : std::span(followed).subspan(known)) {
            if (event.kind == EventKind::join && event.value != 0) {
                attachment_.engine->follow(static_cast<pid_t>(event.lane));
            }
        }
        attachment_.engine->read(until_ns, std::span(streams_).subspan(1));
        merged_.clear();
        merge_streams(streams_, until_ns, merged_);
        recorder_.record(merged_);
    }

    void review(std::uint64_t now_ns) {
        announce(judge_.confirmed_by(now_ns));
        if (options_.request.keep_hot) {
            return;
        }
        for (const FunctionId id : recorder_.drop_hot_functions()) {
            const Function& function = graph_.functions[id];
            for (auto [entry, end] = addresses_.equal_range(id); entry != end; ++entry) {
                attachment_.follower->mute(entry->second);
            }
            attachment_.engine->drop(function.name);
            run_.notices.push_back(fmt::format("dropped {} after {} calls: it is very hot and tiny (see --keep-hot)",
                                               function.name, function.times.calls));
            say(run_.notices.back());
        }
    }

    void announce(const std::vector<Anomaly>& anomalies) {
        const auto& names = attachment_.follower->names();
        std::size_t lines = 0;
        for (const Anomaly& anomaly : anomalies) {
            graph_.add_anomaly(anomaly);
            if (const auto name = names.find(anomaly.lane); name != names.end()) {
                run_.thread_names[anomaly.lane] = printable(name->second);
            }
            if (++lines <= kMostLinesEachReview) {
                say(anomaly_line(run_, anomaly));
            }
        }
        if (lines > kMostLinesEachReview) {
            say(fmt::format("and {} more slow calls", lines - kMostLinesEachReview));
        }
    }

    struct Selected {
        const Probe* probe = nullptr;
        FunctionId id = kNone;
    };

    const Options& options_;
    std::optional<Baseline> baseline_;
    Target& target_;
    CallGraph graph_;
    Judge judge_;
    Run run_;
    Attachment attachment_;
    std::unordered_map<std::string_view, Selected> selected_;
    std::unordered_map<std::uint64_t, const Probe*> by_address_;
    std::multimap<FunctionId, std::uint64_t> addresses_;
    std::vector<FunctionId> system_calls_ = std::vector<FunctionId>(kSystemCallNumbers, kNone);
    std::unordered_map<std::uint64_t, FunctionId> waits_;
    std::map<std::string, FunctionId> by_name_;  // system calls and waits
    Recorder recorder_;
    std::vector<std::vector<Event>> streams_;  // the follower's, then the engine's
    std::vector<Event> merged_;
    std::uint64_t read_ns_ = clock_ns();
};

// Before the command runs: its trace cannot be had a second time.
void prepare_directory(const std::string& directory) {
    try {
        make_output_directory(directory);
        if (access((directory + "/.").c_str(), W_OK) != 0) {
            throw system_error(fmt::format("write in {}", directory));
        }
    } catch (const Error& error) {
        throw bad_input(error.what(), "choose another --out directory");
    }
}

void prepare_summary(const std::string& path) {
    if (std::error_code missing; !std::filesystem::exists(path, missing)) {
        write_output(path, "");
    } else if (std::filesystem::is_directory(path, missing) || access(path.c_str(), W_OK) != 0) {
        throw bad_input(fmt::format("cannot write the summary to {}", path), "give --summary a file, or -");
    }
}

void write_outputs(const Run& run, const std::string& directory) {
    write_output(directory + "/summary.json", summary_json(run));
    write_output(directory + "/report.html", report_html(run));
    write_output(directory + "/graph.dot", graph_dot(run));
    write_output(directory + "/trace.json", timeline_json(run));
}

void print_summary(const Run& run, const Options& options, bool is_command) {
    const auto text = terminal_summary(run, options.tree_rows);
    if (options.summary.empty() || options.summary == "-") {
        std::FILE* const stream = is_command && options.summary.empty() ? stderr : stdout;
        std::fputs(text.c_str(), stream);
        std::fflush(stream);
    } else {
        write_output(options.summary, text);
    }
}

}  // namespace

int run_trace(const Options& options) {
    const auto began_ns = clock_ns();
    std::optional<Baseline> baseline;
    if (!options.baseline.empty()) {
        const auto path = options.baseline.ends_with(".json") ? options.baseline : options.baseline + "/summary.json";
        baseline = parse_baseline(read_file(path, kLargestBaselineBytes), path);
    }
    if (!options.out.empty()) {
        prepare_directory(options.out);
    }
    if (!options.summary.empty() && options.summary != "-") {
        prepare_summary(options.summary);
    }
    Target target(options.target);
    Session session(options, std::move(baseline), target);
    session.record(began_ns);
    target.terminate();
    session.detach();
    // The files come first: the command may never end, and a pipe may never take the summary.
    std::exception_ptr failure;
    if (!options.out.empty()) {
        try {
            write_outputs(session.run(), options.out);
        } catch (const Error&) {
            failure = std::current_exception();
        }
    }
    if (target.is_command() && !target.has_ended()) {
        target.wait(kNsPerSecond);
    }
    print_summary(session.run(), options, target.is_command());
    if (failure) {
        std::rethrow_exception(failure);
    }
    say(options.out.empty() ? "add --out DIR for a report to open in a browser"
                            : fmt::format("wrote {}/report.html, summary.json, graph.dot and trace.json", options.out));
    return target.finish();
}

}  // namespace inquest::trace
