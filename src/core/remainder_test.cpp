#include "core/remainder.h"
#include "core/sample_dataset_test.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace inquest {
namespace {

using Requests = std::vector<std::pair<std::uint8_t, std::uint32_t>>;  // File, and latency.

Frame frame_of_requests(const Requests& requests) {
    Frame frame;
    Rows& rows = frame.rows(sample_dataset());
    for (const auto& [file, ns] : requests) {
        const auto row = rows.add({"u", "1", "p", "j", "/", "s", "/m", std::to_string(file % 8), "read"}, {1, ns});
        rows.histogram(row).record(ns);
    }
    return frame;
}

auto by_file(const Frame& frame) {
    std::map<std::string, std::tuple<std::uint64_t, std::uint64_t, std::uint64_t, std::optional<double>>> files;
    const Rows& rows = frame.data.front();
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const auto& latencies = rows.histogram(row);
        files[std::string(rows.key(row, "file"))] = {rows.value(row, 0), rows.value(row, 1), latencies.count(),
                                                     latencies.quantile_ns(0.5)};
    }
    return files;
}

RC_GTEST_PROP(Subtraction, LeavesWhatWasAddedAfterThePart, (const Requests& first, const Requests& rest)) {
    auto whole = frame_of_requests(first);
    whole.merge(frame_of_requests(rest));
    RC_ASSERT(subtract(whole, frame_of_requests(first)));
    RC_ASSERT(by_file(whole) == by_file(frame_of_requests(rest)));
}

TEST(Subtraction, TellsWhenThePartIsNoPart) {
    auto whole = frame_of_requests({{1, 5}});
    EXPECT_FALSE(subtract(whole, frame_of_requests({{2, 5}})));
}

}  // namespace
}  // namespace inquest
