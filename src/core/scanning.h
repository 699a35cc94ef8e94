// The rules of a scan that every store shares.
#pragma once

#include <atomic>

#include "base/error.h"
#include "core/history.h"

namespace inquest {

// The times before which a store no longer has seconds, and minutes. Multiples of a minute, and of an hour.
struct Horizons {
    Seconds seconds = 0;
    Seconds minutes = 0;

    bool operator==(const Horizons&) const = default;
};

// A result with no rows yet, and with the range and step that stored data of this coarseness can answer exactly.
Scanned empty_result(const Scan& scan, const std::vector<Coverage>& coverage, Horizons horizons = {});

// Where data that starts at `start` belongs.
Rows& step_rows(Scanned& result, const Scan& scan, Seconds start);

// Bad input, unless the caller can ask in smaller pieces.
class TooLarge : public Error {
public:
    explicit TooLarge(const std::string& what)
        : Error(what, "shorten the range, raise --every, or name fewer fields in --by", Kind::bad_input) {}
};

// Refuses a scan whose result outgrows its limit, and ends one whose workload must end.
class ScanBudget {
public:
    explicit ScanBudget(std::size_t max_bytes) : max_bytes_(max_bytes) {}

    static std::size_t row_bytes(const Dataset& dataset, std::size_t keys);

    // Call it after adding to `rows`, which had `rows_before`.
    void charge(const Rows& rows, std::size_t rows_before);

private:
    std::size_t max_bytes_;
    std::atomic<std::size_t> bytes_ = 0;
};

void drop_empty_steps(Scanned& result);

// A part of a range, and the coarsest unit (a second, a minute or an hour) that it can be read in.
struct UnitRange {
    TimeRange range;
    Seconds unit;
};

// Whole hours, then whole minutes, then the seconds at the edges; no unit straddles two steps.
std::vector<UnitRange> split_into_units(TimeRange range, Seconds step);

}  // namespace inquest
