#include "trace/capture/ftrace_page.h"

#include <gtest/gtest.h>

namespace inquest::trace {
namespace {

std::vector<Event> events_in(std::uint32_t flags, std::vector<std::uint32_t> words) {
    words.insert(words.begin(), {1000, 0, static_cast<std::uint32_t>(words.size() * 4) | flags, 0});
    const auto entry = RecordFormat::parse("ID: 11\nformat:\n\tfield:unsigned long func;\toffset:8;\tsize:8;\n");
    std::vector<Event> events;
    FtracePages(entry, {10, 8, {}}).read({reinterpret_cast<const char*>(words.data()), words.size() * 4}, 3, events);
    return events;
}

constexpr std::uint32_t header(std::uint32_t type, std::uint32_t delta_ns) {
    return type | (delta_ns << 5U);
}

TEST(FtracePage, AddsLongPausesToTheTimeOfLaterRecords) {
    const auto events =
        events_in(0, {header(4, 5), 11, 42, 0xabc, 0, header(30, 1), 2, header(4, 7), 10, 42, 0xabc, 0});

    ASSERT_EQ(events.size(), 2U);
    EXPECT_EQ(events[0].time_ns, 1005U);
    EXPECT_EQ(events[0].lane, 42U);
    EXPECT_EQ(events[1].time_ns, 1013U + (2U << 27U));
    EXPECT_EQ(events[1].kind, EventKind::leave);
    EXPECT_EQ(events[1].value, 0xabcU);
}

TEST(FtracePage, NeverGivesAnInterruptsCallToTheThreadThatItHit) {
    const auto events = events_in(0, {header(4, 0), 11 | 0x08'0000, 42, 1, 0, header(4, 0), 11 | 0x10'0000, 42, 1, 0});

    ASSERT_EQ(events.size(), 1U);
    EXPECT_EQ(events[0].lane, kFirstInterruptLane + 3);
}

TEST(FtracePage, ReportsThatEventsBeforeItWereLost) {
    const auto events = events_in(1U << 31U, {});

    ASSERT_EQ(events.size(), 1U);
    EXPECT_EQ(events[0].kind, EventKind::gap_all);
}

}  // namespace
}  // namespace inquest::trace
