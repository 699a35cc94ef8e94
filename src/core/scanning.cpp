#include "core/scanning.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/units.h"

namespace inquest {
namespace {

Seconds unit_at(Seconds time, Horizons horizons) {
    return time < horizons.minutes ? kHour : time < horizons.seconds ? kMinute : 1;
}

void split_from_unit(TimeRange range, Seconds step, Seconds unit, std::vector<UnitRange>& out) {
    if (range.length() <= 0) {
        return;
    }
    const TimeRange whole{round_up(range.since, unit), round_down(range.until, unit)};
    if (whole.length() <= 0 || step % unit != 0) {
        split_from_unit(range, step, unit / 60, out);
        return;
    }
    split_from_unit({range.since, whole.since}, step, unit / 60, out);
    out.push_back({whole, unit});
    split_from_unit({whole.until, range.until}, step, unit / 60, out);
}

}  // namespace

Scanned empty_result(const Scan& scan, const std::vector<Coverage>& coverage, Horizons horizons) {
    Seconds resolution = 1;
    for (const auto& interval : coverage) {
        if (interval.range.overlaps(scan.range)) {
            resolution = std::lcm(resolution, interval.resolution);
        }
    }
    const Seconds first_unit = std::max(resolution, unit_at(scan.range.since, horizons));
    const Seconds last_unit = std::max(resolution, unit_at(scan.range.until - 1, horizons));
    Scanned result{.range = {round_down(scan.range.since, first_unit), round_up(scan.range.until, last_unit)},
                   .step = round_up(scan.step, first_unit),
                   .keys = scan.by};
    if (result.step == 0) {
        step_rows(result, scan, result.range.since);
    }
    return result;
}

Rows& step_rows(Scanned& result, const Scan& scan, Seconds start) {
    const Seconds step_start = result.step == 0 ? result.range.since : round_down(start, result.step);
    return result.steps.try_emplace(step_start, *scan.dataset, scan.by).first->second;
}

// An estimate, from a row's ids, sums, place in the index and share of the texts.
std::size_t ScanBudget::row_bytes(const Dataset& dataset, std::size_t keys) {
    return 4 * keys + 8 * dataset.measures.size() + 80 + (dataset.has_histogram ? 200 : 0);
}

void ScanBudget::charge(const Rows& rows, std::size_t rows_before) {
    constexpr std::size_t kDictionaryBytes = 300;
    const std::size_t keys = rows.keys().size();
    bytes_ += (rows.size() - rows_before) * row_bytes(rows.dataset(), keys) +
              (rows_before == 0 && !rows.empty() ? kDictionaryBytes * keys : 0);
    if (bytes_ > max_bytes_) {
        throw TooLarge("this query would sum more rows than fit in its limit of " + format_bytes(max_bytes_));
    }
    checkpoint();
}

void drop_empty_steps(Scanned& result) {
    if (result.step != 0) {
        std::erase_if(result.steps, [](const auto& step) { return step.second.empty(); });
    }
}

std::vector<UnitRange> split_into_units(TimeRange range, Seconds step) {
    std::vector<UnitRange> intervals;
    split_from_unit(range, step, kHour, intervals);
    return intervals;
}

}  // namespace inquest
