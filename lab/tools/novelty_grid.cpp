// usage: novelty_grid FILE...
// Runs `detect` on each file with every candidate for the novelty detector's parameters. Each line has a candidate, a
// file's place among the arguments, and the times of the findings, separated by tabs. lab/data/nab.py reads them.
#include <fmt/core.h>

#include "alerting/detect/series_csv.h"
#include "base/file.h"
#include "base/log.h"

namespace inquest {
namespace {

std::vector<NoveltyRule> candidates() {
    std::vector<NoveltyRule> all;
    for (const double near : {0.04, 0.06, 0.08, 0.11, 0.15, 0.2}) {
        for (const std::uint32_t quiet : {30, 60, 120}) {
            for (unsigned flags = 0; flags < 16; ++flags) {
                const auto has = [&](unsigned bit) { return (flags >> bit & 1) != 0; };
                all.push_back({near, quiet, has(0), {true, has(1), has(2), has(3)}});
            }
        }
    }
    return all;
}

std::string name_of(const NoveltyRule& rule) {
    return fmt::format("near={} quiet={} records={:d} average={:d} time_of_day={:d} jitter={:d}", rule.near,
                       rule.quiet_samples, rule.favours_records, rule.views[1], rule.views[2], rule.views[3]);
}

void run_grid(const std::vector<std::string>& paths) {
    constexpr std::size_t kMostBytes = 10'000'000;
    fmt::print("{}\n", name_of({}));
    for (std::size_t place = 0; place < paths.size(); ++place) {
        const auto series = read_series_csv(read_file(paths[place], kMostBytes)).series.at(0);
        for (const auto& rule : candidates()) {
            fmt::print("{}\t{}\t", name_of(rule), place);
            for (const auto& finding : find_in_series(series, {.novelty = rule}).findings) {
                fmt::print(" {}", finding.detected_at);
            }
            fmt::print("\n");
        }
    }
}

}  // namespace
}  // namespace inquest

int main(int count, char** words) {
    try {
        inquest::run_grid({words + 1, words + count});
        return 0;
    } catch (const std::exception& error) {
        inquest::log_error(error);
        return 1;
    }
}
