#include "core/remainder.h"

#include <algorithm>

namespace inquest {
namespace {

std::vector<std::string_view> keys_of(const Rows& rows, std::size_t row) {
    std::vector<std::string_view> keys(rows.keys().size());
    for (std::size_t column = 0; column < keys.size(); ++column) {
        keys[column] = rows.key(row, column);
    }
    return keys;
}

// Stops at 0, and returns whether there was enough.
bool take(std::uint64_t& from, std::uint64_t amount) {
    const bool enough = from >= amount;
    from -= std::min(from, amount);
    return enough;
}

bool subtract_histogram(Histogram& whole, const Histogram& part) {
    std::map<unsigned, std::uint64_t> counts;
    for (const auto& bucket : whole.buckets()) {
        counts[bucket.index] = bucket.count;
    }
    bool enough = true;
    for (const auto& bucket : part.buckets()) {
        enough = take(counts[bucket.index], bucket.count) && enough;
    }
    whole = {};
    for (const auto& [index, count] : counts) {
        if (count > 0) {
            whole.add(index, count);
        }
    }
    return enough;
}

// A maximum that the part has reached need not be stored again.
bool subtract_rows(Rows& whole, const Rows& part) {
    const Dataset& dataset = whole.dataset();
    bool enough = true;
    for (std::size_t from = 0; from < part.size(); ++from) {
        const auto row = whole.row(keys_of(part, from));
        for (std::size_t measure = 0; measure < dataset.measures.size(); ++measure) {
            auto& value = whole.values(row)[measure];
            if (dataset.measures[measure].merge == Measure::Merge::sum) {
                enough = take(value, part.value(from, measure)) && enough;
            } else if (value <= part.value(from, measure)) {
                value = 0;
            }
        }
        if (dataset.has_histogram) {
            enough = subtract_histogram(whole.histogram(row), part.histogram(from)) && enough;
        }
    }
    return enough;
}

Rows in_one_row(const Rows& rows) {
    Rows sum(rows.dataset());
    const auto only = sum.row(std::vector(rows.keys().size(), kOther));
    for (std::size_t row = 0; row < rows.size(); ++row) {
        sum.add(only, rows, row);
    }
    return sum;
}

bool has_dropped_keys(const Rows& rows) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (std::ranges::count(keys_of(rows, row), kOther) > 0) {
            return true;
        }
    }
    return false;
}

Rows without_zeros(const Rows& rows) {
    Rows kept(rows.dataset());
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (std::ranges::any_of(rows.values(row), std::identity())) {
            kept.add(kept.row(keys_of(rows, row)), rows, row);
        }
    }
    return kept;
}

}  // namespace

bool subtract(Frame& whole, const Frame& part) {
    bool is_part = true;
    for (auto& rows : whole.data) {
        const Rows* stored = part.find(rows.dataset());
        if (stored == nullptr || stored->empty()) {
            continue;
        }
        Rows rest = rows;
        bool fits = subtract_rows(rest, *stored);
        if (!fits && (has_dropped_keys(rows) || has_dropped_keys(*stored))) {
            rest = in_one_row(rows);
            fits = subtract_rows(rest, in_one_row(*stored));
        }
        is_part = is_part && fits;
        rows = without_zeros(rest);
    }
    return is_part;
}

}  // namespace inquest
