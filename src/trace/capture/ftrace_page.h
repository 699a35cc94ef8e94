#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/graph/event.h"

namespace inquest::trace {

// Where one kind of record keeps its fields: from a `format` file under events/ftrace.
struct RecordFormat {
    std::uint16_t type = 0;
    std::size_t function_offset = 0;
    std::optional<std::size_t> overrun_offset;

    static RecordFormat parse(std::string_view text);
};

// Reads the function graph's records from the ring-buffer pages of trace_pipe_raw (kernel/trace/ring_buffer.c).
class FtracePages {
public:
    FtracePages(RecordFormat entry, RecordFormat exit) : entry_(entry), exit_(exit) {}

    // Appends a ring-buffer page's events, and returns the time of its last record.
    std::uint64_t read(std::string_view page, std::uint32_t cpu, std::vector<Event>& events);

    // ftrace skips a call when a thread's stack of return addresses is full.
    std::uint64_t calls_too_deep() const { return calls_too_deep_; }

private:
    void read_record(std::string_view record, std::uint64_t time_ns, std::uint32_t cpu, std::vector<Event>& events);

    RecordFormat entry_;
    RecordFormat exit_;
    std::unordered_map<LaneId, std::uint32_t> overruns_;
    std::uint64_t calls_too_deep_ = 0;
};

}  // namespace inquest::trace
