// `inquest trace`: what the kernel did for one target, and where it was slow. See docs/method/trace.md.
#pragma once

#include <cstdint>
#include <string>

#include "trace/capture/target.h"
#include "trace/select/selection.h"

namespace inquest::trace {

enum class EngineChoice : std::uint8_t { automatic, kprobe_multi, ftrace, tracepoints };

struct Options {
    Request request;
    TargetChoice target;
    EngineChoice engine = EngineChoice::automatic;
    std::string out;
    std::string baseline;
    std::string summary;  // a file, or "-"; empty: standard error for a command, and standard output otherwise
    std::uint64_t duration_ns = 0;  // zero: until the target ends
    std::uint64_t shortest_slow_ns = 1'000'000;
    std::uint64_t buffer_bytes = std::uint64_t{32} << 20U;
    std::size_t tree_rows = 40;
};

// Returns the exit status: the command's, if there is one.
int run_trace(const Options& options);

// For --list and --dry-run.
std::string subsystem_list(EngineChoice engine);
std::string probe_list(const Options& options);

}  // namespace inquest::trace
