#include "trace/capture/ftrace_page.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace inquest::trace {
namespace {

constexpr std::size_t kPageHeaderBytes = 16;
constexpr std::uint64_t kMissedEvents = std::uint64_t{1} << 31U;
constexpr std::uint64_t kLengthMask = (std::uint64_t{1} << 30U) - 1;

// A record's header has 5 bits of type or length, and 27 of time since the record before.
constexpr std::uint32_t kLongRecord = 0;
constexpr std::uint32_t kPadding = 29;
constexpr std::uint32_t kTimeExtend = 30;
constexpr std::uint32_t kTimeStamp = 31;
constexpr unsigned kDeltaBits = 27;

constexpr std::uint8_t kInSoftirq = 0x10;
constexpr std::uint8_t kInHardirqOrNmi = 0x08 | 0x40;

// Zero past the end.
template <class Number>
Number number_at(std::string_view bytes, std::size_t offset) {
    Number value = 0;
    if (offset <= bytes.size() && sizeof value <= bytes.size() - offset) {
        std::memcpy(&value, bytes.data() + offset, sizeof value);
    }
    return value;
}

std::optional<std::size_t> number_after(std::string_view text, std::string_view label) {
    const auto found = text.find(label);
    if (found == std::string_view::npos) {
        return std::nullopt;
    }
    text.remove_prefix(found + label.size());
    return parse_number<std::size_t>(text.substr(0, text.find_first_of(";\n")));
}

}  // namespace

RecordFormat RecordFormat::parse(std::string_view text) {
    const auto type = number_after(text, "ID: ");
    const auto function = number_after(text, " func;\toffset:");
    if (!type || !function) {
        throw Error("this kernel's function graph has records of an unknown form");
    }
    return {static_cast<std::uint16_t>(*type), *function, number_after(text, " overrun;\toffset:")};
}

std::uint64_t FtracePages::read(std::string_view page, std::uint32_t cpu, std::vector<Event>& events) {
    auto time_ns = number_at<std::uint64_t>(page, 0);
    const auto commit = number_at<std::uint64_t>(page, 8);
    if ((commit & kMissedEvents) != 0) {
        events.push_back({.time_ns = time_ns, .kind = EventKind::gap_all});
    }
    auto rest = page.substr(std::min(page.size(), kPageHeaderBytes), commit & kLengthMask);
    while (rest.size() >= 8) {
        const auto header = number_at<std::uint32_t>(rest, 0);
        const std::uint64_t second_word = number_at<std::uint32_t>(rest, 4);
        const std::uint32_t type = header & 31U;
        const std::uint32_t delta_ns = header >> 5U;
        std::size_t size = 8;
        if (type == kTimeExtend) {
            time_ns += (second_word << kDeltaBits) + delta_ns;
        } else if (type == kTimeStamp) {
            time_ns = (second_word << kDeltaBits) + delta_ns;
        } else if (type == kPadding) {
            if (delta_ns == 0) {
                break;
            }
            size = 4 + second_word;
        } else {
            time_ns += delta_ns;
            size = 4 + (type == kLongRecord ? second_word : type * 4);
            const std::size_t start = type == kLongRecord ? 8 : 4;
            if (size >= start && size <= rest.size()) {
                read_record(rest.substr(start, size - start), time_ns, cpu, events);
            }
        }
        rest.remove_prefix(std::min(size, rest.size()));
    }
    return time_ns;
}

void FtracePages::read_record(std::string_view record, std::uint64_t time_ns, std::uint32_t cpu,
                              std::vector<Event>& events) {
    const auto type = number_at<std::uint16_t>(record, 0);
    const auto context = number_at<std::uint8_t>(record, 2);
    const auto thread = number_at<LaneId>(record, 4);
    if ((type != entry_.type && type != exit_.type) || (context & kInHardirqOrNmi) != 0) {
        return;
    }
    const bool is_entry = type == entry_.type;
    const RecordFormat& format = is_entry ? entry_ : exit_;
    events.push_back({time_ns, number_at<std::uint64_t>(record, format.function_offset),
                      (context & kInSoftirq) != 0 ? kFirstInterruptLane + cpu : thread,
                      is_entry ? EventKind::enter : EventKind::leave});
    if (const auto overrun = format.overrun_offset ? number_at<std::uint32_t>(record, *format.overrun_offset) : 0) {
        const auto before = std::exchange(overruns_[thread], overrun);
        calls_too_deep_ += overrun >= before ? overrun - before : overrun;
    }
}

}  // namespace inquest::trace
