// One trace from start to end: attach, read until the target ends, detach, report.
#include <malloc.h>

#include <algorithm>
#include <cstdio>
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
#include "trace/report/terminal.h"
#include "trace/trace.h"

namespace inquest::trace {
namespace {

constexpr std::int64_t kRoundNs = 10'000'000;
// Another CPU may have read the clock for an event that it has not finished writing.
constexpr std::uint64_t kSettleNs = 5'000'000;
constexpr std::uint64_t kReviewNs = 200'000'000;
constexpr std::size_t kMostLinesEachReview = 50;
constexpr std::uint64_t kSystemCallNumbers = 1024;
constexpr std::size_t kLargestBaselineBytes = std::size_t{64} << 20U;

std::uint64_t clock_ns() {
    return static_cast<std::uint64_t>(monotonic_ns());
}

class Session {
public:
    Session(const Options& options, Baseline baseline, Target& target)
        : options_(options),
          baseline_(std::move(baseline)),
          target_(target),
          judge_(options.shortest_slow_ns),
          run_{.graph = graph_, .judge = judge_, .baseline = baseline_, .start_ns = clock_ns()},
          attachment_(attach(options, target)),
          recorder_(graph_, judge_, names()),
          streams_(1 + attachment_.engine->stream_count()) {
        run_.subsystems = printable(join(options.request.wanted, ","));
        run_.target = target.description();
        run_.kernel = kernel_release();
        run_.engine = attachment_.engine_name;
        run_.tracepoints_only = attachment_.tracepoints_only;
        run_.probe_count = attachment_.probes.size();
        run_.notices = attachment_.notices;
        // The list of all functions and the kernel's types took tens of megabytes, which a long run should not keep.
        malloc_trim(0);
    }

    void record(std::uint64_t began_ns) {
        run_.attach_ns = clock_ns() - began_ns;
        log_info(fmt::format("ready: tracing {}{}", run_.target, target_.is_command() ? "" : "; Ctrl-C ends it"));
        const auto start_ns = clock_ns();
        auto reviewed_ns = start_ns;
        for (bool going = target_.start(); going;) {
            going = target_.wait(kRoundNs);
            const auto now_ns = clock_ns();
            run_.duration_ns = now_ns - start_ns;
            going &= options_.duration_ns == 0 || run_.duration_ns < options_.duration_ns;
            read_until(now_ns - kSettleNs);
            if (now_ns - reviewed_ns >= kReviewNs) {
                review(now_ns);
                reviewed_ns = now_ns;
            }
        }
        // A command's last RPCs and packets are cleaned up just after it.
        target_.wait(kRoundNs);
        const auto end_ns = clock_ns();
        run_.lost_events = attachment_.follower->lost_events() + attachment_.engine->lost_events();
        read_until(end_ns);
        recorder_.finish(end_ns);
        announce(judge_.confirmed_by(UINT64_MAX));
        for (const auto& [lane, name] : attachment_.follower->names()) {
            run_.thread_names[lane] = printable(name);
        }
    }

    void detach() {
        log_info("detaching");
        const auto start_ns = clock_ns();
        attachment_.engine.reset();
        attachment_.follower.reset();
        run_.detach_ns = clock_ns() - start_ns;
    }

    const Run& run() const { return run_; }

private:
    FunctionId add(const std::string& name, const std::string& subsystem, Role role) {
        const FunctionId id = graph_.add_function(printable(name), printable(subsystem), role);
        if (const auto earlier = baseline_.find(name); earlier != baseline_.end()) {
            judge_.fix_usual(id, earlier->second.usual);
        }
        return id;
    }

    // Functions enter the graph at their first call. Namesakes share an entry: the outputs go by name.
    FunctionId function_at(std::uint64_t address) {
        const auto symbol = attachment_.follower->symbol_at(address);
        const auto found = selected_.find(std::string_view(symbol).substr(0, symbol.find(' ')));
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
        number = std::min(number, kSystemCallNumbers);
        if (system_calls_[number] == kNone) {
            system_calls_[number] = add(system_call_name(number), "syscall", Role::system_call);
        }
        return system_calls_[number];
    }

    Recorder::Names names() {
        Recorder::Names names{.function_at = [this](std::uint64_t address) { return function_at(address); },
                              .system_call = [this](std::uint64_t number) { return system_call(number); }};
        for (const Probe& probe : attachment_.probes) {
            if (attachment_.tracepoints_only) {
                names.tracepoints.push_back(add(probe.name, probe.subsystem, Role::tracepoint));
            } else {
                selected_.emplace(probe.name, Selected{&probe});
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
            log_info(run_.notices.back());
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
                log_info(anomaly_line(run_, anomaly));
            }
        }
        if (lines > kMostLinesEachReview) {
            log_info(fmt::format("and {} more slow calls", lines - kMostLinesEachReview));
        }
    }

    struct Selected {
        const Probe* probe = nullptr;
        FunctionId id = kNone;
    };

    const Options& options_;
    Baseline baseline_;
    Target& target_;
    CallGraph graph_;
    Judge judge_;
    Run run_;
    Attachment attachment_;
    std::unordered_map<std::string_view, Selected> selected_;
    std::multimap<FunctionId, std::uint64_t> addresses_;
    std::vector<FunctionId> system_calls_ = std::vector<FunctionId>(kSystemCallNumbers + 1, kNone);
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

void write_outputs(const Run& run, const std::string& directory) {
    write_output(directory + "/summary.json", summary_json(run));
    write_output(directory + "/report.html", report_html(run));
    write_output(directory + "/graph.dot", graph_dot(run));
    write_output(directory + "/trace.json", timeline_json(run));
    log_info(fmt::format("wrote {}/report.html, summary.json, graph.dot and trace.json", directory));
}

}  // namespace

int run_trace(const Options& options) {
    const auto began_ns = clock_ns();
    Baseline baseline;
    if (!options.baseline.empty()) {
        const auto path = options.baseline.ends_with(".json") ? options.baseline : options.baseline + "/summary.json";
        baseline = parse_baseline(read_file(path, kLargestBaselineBytes), path);
    }
    if (!options.out.empty()) {
        prepare_directory(options.out);
    }
    Target target(options.target);
    Session session(options, std::move(baseline), target);
    session.record(began_ns);
    session.detach();
    const int status = target.finish();

    std::fputs(terminal_summary(session.run(), options.tree_rows).c_str(), stdout);
    std::fflush(stdout);
    if (options.out.empty()) {
        log_info("add --out DIR for a report with the graph, a flame graph and histograms");
    } else {
        write_outputs(session.run(), options.out);
    }
    return status;
}

}  // namespace inquest::trace
