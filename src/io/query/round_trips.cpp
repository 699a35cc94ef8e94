#include "io/query/round_trips.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/units.h"
#include "io/model/errors.h"
#include "io/query/episodes.h"
#include "io/query/storage.h"

namespace inquest::io {
namespace {

constexpr std::uint64_t kLeastRoundTrips = 100;
constexpr std::size_t kFoldersShown = 10;

// Requests at a time, in the seconds that had any.
constexpr double kLeastBusy = 0.25;
constexpr double kMostAtOnce = 2;

bool is_below(std::string_view folder, std::string_view top) {
    return folder.starts_with(top) && (folder.size() == top.size() || top.empty() || folder[top.size()] == '/');
}

// The folders are summed one level below `top`. Those elsewhere are (other).
Rows summed_below(const Rows& folders, std::string_view top) {
    Rows sums(folders.dataset(), folders.keys());
    for (std::size_t row = 0; row < folders.size(); ++row) {
        const auto folder = folders.key(row, 0);
        const bool is_path = folder.starts_with('/') || folder.starts_with(kInExport);
        sums.add(
            sums.row({is_path && is_below(folder, top) ? folder.substr(0, folder.find('/', top.size() + 1)) : kOther}),
            folders, row);
    }
    return sums;
}

// The deepest folder that holds four fifths of the time of all that are named.
std::string common_folder(const Rows& folders) {
    std::string top;
    std::uint64_t named_ns = 0;
    for (bool descends = true; std::exchange(descends, false);) {
        const auto sums = summed_below(folders, top);
        for (std::size_t row = 0; row < sums.size() && top.empty(); ++row) {
            named_ns += sums.key(row, 0) == kOther ? 0 : sums.value(row, total_ns);
        }
        for (std::size_t row = 0; row < sums.size() && !descends; ++row) {
            descends =
                sums.key(row, 0) != kOther && sums.key(row, 0) != top && 5 * sums.value(row, total_ns) > 4 * named_ns;
            top = descends ? sums.key(row, 0) : top;
        }
    }
    return top;
}

}  // namespace

std::string add_round_trips(Table& table, const QueryInput& input, const std::vector<Condition>& where,
                            TimeRange range) {
    const Seconds step = step_for(range);
    const auto scanned =
        select_requests(input.history, input.config, {.range = range, .step = step, .by = {"op"}, .where = where});
    std::uint64_t requests = 0;
    std::uint64_t of_metadata = 0;
    double waited_ns = 0;
    double active_ns = 0;
    for (const auto& [start, rows] : scanned.steps) {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            const auto op = rows.key(row, 0);
            of_metadata +=
                moves_data(op) || op == "flush" || op == "discard" || op == "zero" ? 0 : rows.value(row, ops);
        }
        requests += rows.total(ops);
        waited_ns += static_cast<double>(rows.total(total_ns));
        active_ns += rows.empty() ? 0 : static_cast<double>(scanned.step * kNsPerSecond);
    }
    if (of_metadata < std::max(kLeastRoundTrips, requests / 2) || waited_ns < kLeastBusy * active_ns ||
        waited_ns > kMostAtOnce * active_ns) {
        return {};
    }
    const auto folders =
        select_requests(input.history, input.config, {.range = range, .by = {"folder"}, .where = where}).rows();
    const auto top = common_folder(folders);
    Scanned below{.range = range, .keys = {"folder"}};
    below.steps.emplace(range.since, summed_below(folders, top));
    using enum Column::Kind;
    auto& section = table.sections.emplace_back(
        tabulate(below, kFoldersShown,
                 {stored_measure(io::requests(), ops, count),
                  stored_measure(io::requests(), io::bytes, Column::Kind::bytes),
                  mean_ms_column("mean_ms", total_ns, ops),
                  {{"waited_ms", milliseconds}, [](const Rows& rows, std::size_t row, TimeRange) {
                       return Cell(static_cast<double>(rows.value(row, total_ns)) / 1e6);
                   }}}));
    section.name = "folders";
    section.title = "Round trips by folder";
    return fmt::format(
        " Its time goes to round trips, one after another, as with many small files: {} of its requests move no data, "
        "and all "
        "together took {}{}. Working on several files at once, or on one archive, would save most of that.",
        of_metadata, format_duration_ns(waited_ns), top.empty() ? "" : ", mostly in " + top);
}

}  // namespace inquest::io
