#include "core/job_arrays.h"

#include "base/text.h"
#include "core/health_data.h"

namespace inquest::job_arrays {
namespace {

constexpr std::string_view kField = "array";

}  // namespace

void record(Frame& frame, std::string_view task, std::string_view array) {
    frame.rows(aliases::dataset()).add({kField, task, array}, {1});
}

void add_tasks(std::vector<Condition>& where, const History& history, TimeRange range) {
    for (auto& condition : where) {
        auto numbers = condition.values();
        std::erase_if(numbers, [](const std::string& value) { return !parse_number<std::uint64_t>(value); });
        if (condition.field != "job" || numbers.empty()) {
            continue;
        }
        const auto rows = history
                              .scan({.dataset = &aliases::dataset(),
                                     .range = {std::max<Seconds>(0, range.since - kRecordedEvery), range.until},
                                     .by = {"provisional", "name"},
                                     .where = {{"field", {std::string(kField)}}, {"name", numbers}}})
                              .rows();
        for (std::size_t row = 0; row < rows.size(); ++row) {
            condition.arrays_of_tasks.emplace(rows.key(row, 0), rows.key(row, 1));
        }
    }
}

}  // namespace inquest::job_arrays
