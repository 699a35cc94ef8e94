#include "core/job_data.h"

#include "base/text.h"

namespace inquest {

const Dataset& jobs::dataset() {
    static const Dataset shape{
        .name = "jobs",
        .keys = {"user", "uid", "job", "cgroup", "job_name", "account", "array", "cluster"},
        .measures = {{"count"}},
        .max_rows = 65536,
        .drop_order = {{"user", "uid", "job", "cgroup", "job_name", "account", "array", "cluster"}},
        .indexed_keys = {"job", "array"}};
    return shape;
}

const Dataset& memberships::dataset() {
    static const Dataset shape{.name = "memberships",
                               .keys = {"user", "uid", "groups"},
                               .measures = {{"count"}},
                               .max_rows = 65536,
                               .drop_order = {{"user", "uid", "groups"}}};
    return shape;
}

TimeRange jobs::around(TimeRange range) {
    return {std::max<Seconds>(0, round_down(range.since, kHour) - kHour), round_up(range.until, kHour) + kHour};
}

void jobs::add_tasks(std::vector<Condition>& where, const History& history, TimeRange range) {
    for (auto& condition : where) {
        auto numbers = condition.values();
        std::erase_if(numbers, [](const std::string& value) { return !parse_number<std::uint64_t>(value); });
        if (condition.field != "job" || numbers.empty() || condition.is_literal) {
            continue;
        }
        const auto rows = history.scan({&dataset(), around(range), {"job", "array"}, {{"array", numbers}}}).rows();
        for (std::size_t row = 0; row < rows.size(); ++row) {
            condition.arrays_of_tasks.emplace(rows.key(row, 0), rows.key(row, 1));
        }
    }
}

}  // namespace inquest
