#include <algorithm>

#include <fmt/core.h>

#include "alerting/detect/series_csv.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/options.h"

namespace inquest {
namespace {

constexpr std::size_t kMaxSeriesFileBytes = 200'000'000;

SeriesFile read_series_file(const Arguments& arguments) {
    const auto& path = arguments.subject;
    auto bytes = read_file(path == "-" ? "/dev/stdin" : path, kMaxSeriesFileBytes);
    try {
        return read_series_csv(std::move(bytes), {.time_column = arguments.value("time"),
                                                  .value_column = arguments.value("value"),
                                                  .dates = arguments.value("dates"),
                                                  .decimal = arguments.value("decimal")});
    } catch (const Error& error) {
        throw bad_input(fmt::format("{}: {}", path, error.what()), error.advice());
    }
}

int run_detect(const Arguments& arguments) {
    const auto file = read_series_file(arguments);
    for (const auto& warning : file.warnings) {
        log_warning(fmt::format("{}: {}", arguments.subject, warning));
    }
    std::vector<Finding> findings;
    std::vector<std::string> notes;
    std::int64_t samples = 0;
    for (const auto& series : file.series) {
        const auto [found, undecided_since] = find_in_series(series);
        if (undecided_since) {
            notes.push_back(fmt::format(
                "{}: the last samples stand out, but it takes more to tell a spike from a shift", series.name));
        }
        findings.insert(findings.end(), found.begin(), found.end());
        samples += static_cast<std::int64_t>(series.points.size());
    }
    if (file.series.size() > 1) {
        std::stable_sort(findings.begin(), findings.end(),
                         [](const Finding& a, const Finding& b) { return a.detected_at < b.detected_at; });
    }
    auto table = findings_table(findings);
    table.notes.insert(table.notes.end(), notes.begin(), notes.end());
    table.summary = {{{"series", Column::Kind::count}, static_cast<std::int64_t>(file.series.size())},
                     {{"samples", Column::Kind::count}, samples}};
    if (samples <= 20 * static_cast<std::int64_t>(file.series.size())) {
        table.notes.emplace_back("too few samples to judge: the first 20 of a series only teach the detectors");
    }
    print_table(table, arguments);
    return 0;
}

}  // namespace

Command detect_command() {
    return {.name = "detect",
            .summary = "Run the detectors on a CSV file of times and values, or on Prometheus's samples",
            .subject = "FILE",
            .options = {{"time", "COLUMN", "The column of times, by name or number (default: the first with dates)"},
                        {"value", "COLUMN", "The column of values (default: 'value', or else each with numbers)"},
                        {"dates", "dmy|mdy|ymd", "How to read 01/02/2026 or 26-03-01, if no row settles it"},
                        {"decimal", "point|comma", "How to read 1,234 and 1.234, if no row settles it"},
                        json_option(),
                        csv_option()},
            .footer = "FILE may be - for standard input. Times without a zone are UTC.",
            .run = run_detect};
}

}  // namespace inquest
