// Function probes through ftrace's function graph, which patches a whole subsystem in one pass where single kprobes
// would take a minute. Before Linux 6.11 only the top-level instance can run it.
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <future>
#include <set>

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "trace/capture/engine.h"
#include "trace/capture/ftrace_page.h"
#include "trace/capture/tracefs.h"

namespace inquest::trace {
namespace {

// The value of a setting, from the ways that tracefs prints one: "1", "[local] global", "7 (expanded: 1408)".
std::string setting_in(std::string_view text) {
    for (const std::string_view opening : {"[", "expanded: "}) {
        if (const auto start = text.find(opening); start != std::string_view::npos) {
            text.remove_prefix(start + opening.size());
            return std::string(text.substr(0, text.find_first_of("])")));
        }
    }
    return std::string(trim(text));
}

class FtraceEngine : public Engine {
public:
    FtraceEngine(const std::vector<Probe>& functions, const Target& target, std::uint64_t buffer_bytes)
        : lease_(tracefs_),
          pages_(RecordFormat::parse(tracefs_.read("events/ftrace/funcgraph_entry/format")),
                 RecordFormat::parse(tracefs_.read("events/ftrace/funcgraph_exit/format"))) {
        if (const auto tracer = setting_in(tracefs_.read("current_tracer")); tracer != "nop") {
            throw Error(fmt::format("somebody else is using ftrace: its current_tracer is {}", tracer));
        }
        if (setting_in(tracefs_.read("events/enable")) != "0") {
            throw Error("somebody else is using ftrace: it has events enabled");
        }
        configure(buffer_bytes);

        std::vector<std::string> numbers;
        numbers.reserve(functions.size());
        for (const Probe& function : functions) {
            numbers.push_back(std::to_string(function.number));
        }
        tracefs_.append("set_ftrace_filter", numbers);
        choose_threads(target);
        tracefs_.set("current_tracer", "function_graph");
        open_buffers();
    }

    std::size_t stream_count() const override { return buffers_.size(); }

    void read(std::uint64_t until_ns, std::span<std::vector<Event>> streams) override {
        for (std::size_t place = 0; place < buffers_.size(); ++place) {
            const auto& [cpu, pipe] = buffers_[place];
            for (std::uint64_t reached_ns = 0; reached_ns <= until_ns;) {
                const auto size = ::read(pipe.get(), page_.data(), page_.size());
                if (size <= 0) {
                    break;
                }
                reached_ns = pages_.read({page_.data(), static_cast<std::size_t>(size)}, cpu, streams[place]);
            }
        }
    }

    void follow(pid_t thread) override {
        if (first_threads_.erase(thread) == 0) {
            tracefs_.append("set_ftrace_pid", {std::to_string(thread)});
        }
    }

    // The kernel takes up to seconds to change a live filter, and the buffers must be read meanwhile. Should it fail,
    // the function merely keeps its cost: the recorder ignores it already.
    void drop(const std::string& function) override {
        drops_.push_back(std::async(std::launch::async,
                                    [this, function] { tracefs_.append("set_ftrace_filter", {"!" + function}); }));
    }

    std::uint64_t lost_events() const override {
        std::uint64_t lost = pages_.calls_too_deep();
        for (const auto& buffer : buffers_) {
            const auto figures = tracefs_.read(fmt::format("per_cpu/cpu{}/stats", buffer.cpu));
            for (const auto line : split(figures, '\n')) {
                if (line.starts_with("overrun:") || line.starts_with("commit overrun:") ||
                    line.starts_with("dropped")) {
                    lost += parse_number<std::uint64_t>(line.substr(line.rfind(' ') + 1)).value_or(0);
                }
            }
        }
        return lost;
    }

private:
    struct Buffer {
        std::uint32_t cpu;
        Fd pipe;
    };

    void configure(std::uint64_t buffer_bytes) {
        const auto kib_each =
            std::max<std::uint64_t>(buffer_bytes / 1024 / std::min<std::size_t>(possible_cpus(), 8), 64);
        const FtraceLease::Settings wanted{
            {"buffer_size_kb", std::to_string(kib_each)},
            {"trace_clock", "mono"},  // the clock of BPF programs
            {"options/function-fork", "1"},
            {"options/function-trace", "1"},
            {"options/funcgraph-irqs", "1"},
            {"options/overwrite", "1"},  // only then does a ring-buffer page tell that events before it were lost
            {"max_graph_depth", "0"},
            {"tracing_thresh", "0"},
            {"tracing_on", "1"},
        };
        FtraceLease::Settings changes;
        FtraceLease::Settings undo{{"current_tracer", "nop"}, {"set_ftrace_filter", ""}, {"set_ftrace_pid", ""}};
        for (const auto& [file, value] : wanted) {
            if (auto before = setting_in(tracefs_.read(file)); before != value) {
                changes.emplace_back(file, value);
                // "X" stands for sizes that differ between CPUs.
                undo.emplace_back(file, before == "X" ? "1408" : std::move(before));
            }
        }
        lease_.restore_at_end(undo);
        for (const auto& [file, value] : changes) {
            tracefs_.set(file, value);
        }
        for (const char* list : {"set_ftrace_filter", "set_ftrace_notrace", "set_graph_function", "set_graph_notrace",
                                 "set_ftrace_pid", "set_ftrace_notrace_pid"}) {
            if (const auto text = tracefs_.read(list); !text.empty() && text[0] != '#' && text != "no pid\n") {
                log_warning(fmt::format("cleared what an earlier user of ftrace left in {}", list));
                tracefs_.set(list, "");
            }
        }
    }

    // ftrace cannot be told in time which worker takes the target's work, so it records them all.
    void choose_threads(const Target& target) {
        for (const pid_t process : target.processes()) {
            std::ranges::copy(threads_of(process), std::inserter(first_threads_, first_threads_.end()));
        }
        auto threads = kernel_helpers();
        threads.insert(threads.end(), first_threads_.begin(), first_threads_.end());
        std::vector<std::string> ids(threads.size());
        std::ranges::transform(threads, ids.begin(), [](pid_t id) { return std::to_string(id); });
        tracefs_.append("set_ftrace_pid", ids);
    }

    void open_buffers() {
        for (std::uint32_t cpu = 0; cpu < possible_cpus(); ++cpu) {
            // A CPU that was never online has a directory, but no buffer.
            const auto path = fmt::format("per_cpu/cpu{}/trace_pipe_raw", cpu);
            if (Fd pipe(openat(tracefs_.directory(), path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)); pipe) {
                buffers_.push_back({cpu, std::move(pipe)});
            }
        }
        if (buffers_.empty()) {
            throw system_error("open ftrace's buffers");
        }
    }

    Tracefs tracefs_;
    FtraceLease lease_;
    FtracePages pages_;
    std::vector<Buffer> buffers_;           // closed before the lease ends
    std::vector<std::future<void>> drops_;  // awaited before the lease ends
    std::set<pid_t> first_threads_;
    std::vector<char> page_ = std::vector<char>(512 * 1024);  // the largest that a kernel can be set to
};

}  // namespace

std::unique_ptr<Engine> attach_ftrace(const std::vector<Probe>& functions, const Target& target,
                                      std::uint64_t buffer_bytes) {
    if (nested_pid_namespace()) {
        throw Error("ftrace cannot follow a process from inside a pid namespace");
    }
    return std::make_unique<FtraceEngine>(functions, target, buffer_bytes);
}

std::vector<Probe> list_functions() {
    const Tracefs tracefs;
    const std::string with_addresses = "available_filter_functions_addrs";
    return parse_function_list(
        tracefs.read(tracefs.has(with_addresses) ? with_addresses : "available_filter_functions"));
}

}  // namespace inquest::trace
