#include "core/shared_scans.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/scanning.h"

namespace inquest {
namespace {

// Small datasets are shared however much the large ones have taken.
constexpr std::size_t kAlwaysSharedBytes = 4'000'000;

std::size_t rows_in_all_steps(const Scanned& scanned) {
    return std::transform_reduce(scanned.steps.begin(), scanned.steps.end(), std::size_t{0}, std::plus{},
                                 [](const auto& step) { return step.second.size(); });
}

// In their order. `by_text` lists the rows by their text in the first filter's key.
std::vector<std::uint32_t> rows_that_pass(const Rows& rows, const std::vector<Filter>& filters,
                                          const std::vector<std::vector<std::uint32_t>>& by_text) {
    std::vector<std::uint32_t> chosen;
    for (const auto& filter : filters) {
        const auto column = rows.column(filter.key);
        const std::set<std::string_view> values(filter.values.begin(), filter.values.end());
        std::vector<char> passes(rows.text_count(column));
        for (Rows::TextId id = 0; id < passes.size(); ++id) {
            const auto text = rows.text(column, id);
            passes[id] = static_cast<char>(filter.prefixes.empty() ? values.contains(text) : filter.accepts(text));
            if (passes[id] != 0 && &filter == filters.data()) {
                chosen.insert(chosen.end(), by_text[id].begin(), by_text[id].end());
            }
        }
        std::erase_if(chosen, [&](std::uint32_t row) { return passes[rows.ids(row)[column]] == 0; });
    }
    std::ranges::sort(chosen);
    return chosen;
}

}  // namespace

bool SharedScans::Reading::can_answer(const Scan& wanted) const {
    const auto has = [&](const std::string& key) { return std::ranges::count(scan.by, key) > 0; };
    if (wanted.dataset != scan.dataset || !std::ranges::all_of(wanted.by, has) ||
        !std::ranges::all_of(wanted.where, has, &Filter::key)) {
        return false;
    }
    const auto [since, until] = wanted.range;
    const Seconds step = result ? result->step : 0;
    return (wanted.range == scan.range && wanted.step == scan.step) ||
           (step > 0 && since >= scan.range.since && until <= scan.range.until && since % step == 0 &&
            until % step == 0 && wanted.step % step == 0);
}

const std::map<Seconds, SharedScans::RowsByText>& SharedScans::Reading::index(const std::string& key) {
    const auto [place, is_new] = indexes.try_emplace(key);
    if (is_new && result) {
        for (const auto& [start, rows] : result->steps) {
            const auto column = rows.column(key);
            auto& by_text = place->second.try_emplace(start, rows.text_count(column)).first->second;
            for (std::uint32_t row = 0; row < rows.size(); ++row) {
                by_text[rows.ids(row)[column]].push_back(row);
            }
        }
    }
    return place->second;
}

Scanned SharedScans::Reading::answer(const Scan& wanted, const std::map<Seconds, RowsByText>* by_first_filter) const {
    const Scanned& whole = result.value();  // NOLINT(bugprone-unchecked-optional-access): callers have checked.
    const bool is_same = wanted.range == scan.range && wanted.step == scan.step;
    if (is_same && wanted.by == scan.by && wanted.where.empty()) {
        return whole;
    }
    Scanned part{is_same ? whole.range : wanted.range, is_same ? whole.step : wanted.step, wanted.by};
    if (part.step == 0) {
        step_rows(part, wanted, part.range.since);
    }
    ScanBudget budget(wanted.max_bytes);
    for (const auto& [start, rows] : whole.steps) {
        if (is_same || wanted.range.contains(start)) {
            Rows& sum = step_rows(part, wanted, start);
            const auto rows_before = sum.size();
            if (by_first_filter == nullptr) {
                sum.merge(rows);
            } else {
                sum.merge_rows(rows, rows_that_pass(rows, wanted.where, by_first_filter->at(start)));
            }
            budget.charge(sum, rows_before);
        }
    }
    drop_empty_steps(part);
    return part;
}

// An unfiltered scan is kept as it was asked, since it will be asked again.
SharedScans::Reading& SharedScans::reading_for(Scan scan) const {
    const auto found = std::ranges::find_if(readings_, [&](const Reading& each) { return each.can_answer(scan); });
    if (found != readings_.end() &&
        (!scan.where.empty() || !found->result ||
         (found->scan.by == scan.by && found->scan.range == scan.range && found->scan.step == scan.step))) {
        return *found;
    }
    for (const auto& filter : std::exchange(scan.where, {})) {
        if (std::ranges::count(scan.by, filter.key) == 0) {
            scan.by.push_back(filter.key);
        }
    }
    scan.max_bytes = std::max(bytes_left_, kAlwaysSharedBytes);
    Reading reading{scan};
    try {
        auto& result =
            reading.result.emplace(found != readings_.end() ? found->answer(scan, nullptr) : history_.scan(scan));
        bytes_left_ -=
            std::min(bytes_left_, rows_in_all_steps(result) * ScanBudget::row_bytes(*scan.dataset, scan.by.size()));
    } catch (const TooLarge&) {
        reading.result.reset();
    }
    // The narrowest come first.
    const auto wider =
        std::ranges::find_if(readings_, [&](const Reading& each) { return each.scan.by.size() >= scan.by.size(); });
    return *readings_.insert(wider, std::move(reading));
}

std::optional<std::size_t> SharedScans::row_count(const Scan& scan) const {
    const std::lock_guard lock(mutex_);
    const auto& result = reading_for(scan).result;
    return result ? std::optional(rows_in_all_steps(*result)) : std::nullopt;
}

Scanned SharedScans::scan(const Scan& scan) const {
    std::unique_lock lock(mutex_);
    Reading& reading = reading_for(scan);
    const auto* index = scan.where.empty() ? nullptr : &reading.index(scan.where.front().key);
    lock.unlock();
    return reading.result ? reading.answer(scan, index) : history_.scan(scan);
}

std::vector<Coverage> SharedScans::coverage(TimeRange range) const {
    const std::lock_guard lock(mutex_);
    const std::pair key(range.since, range.until);
    return coverage_.contains(key) ? coverage_[key] : coverage_.emplace(key, history_.coverage(range)).first->second;
}

std::vector<Record> SharedScans::records(std::string_view collection, TimeRange range) const {
    const std::lock_guard lock(mutex_);
    const std::tuple key(std::string(collection), range.since, range.until);
    return records_.contains(key) ? records_[key]
                                  : records_.emplace(key, history_.records(collection, range)).first->second;
}

std::vector<Summary> SharedScans::summaries(const SummaryScan& scan) const {
    constexpr Seconds kMostSteps = 1000;
    std::unique_lock lock(mutex_);
    const std::tuple key(scan.unit, scan.range.since, scan.range.until, scan.last_part);
    if (!summaries_.contains(key)) {
        if (bytes_left_ == 0 || scan.range.length() > kMostSteps * scan.unit || scan.last_part == Summary::full) {
            lock.unlock();
            return history_.summaries(scan);
        }
        auto all = history_.summaries({"", scan.unit, scan.range, scan.last_part});
        for (const auto& summary : all) {
            bytes_left_ -= std::min(bytes_left_, sizeof summary + summary.parts[Summary::brief].size());
        }
        summaries_[key] = std::move(all);
    }
    std::vector<Summary> found;
    std::ranges::copy_if(summaries_[key], std::back_inserter(found),
                         [&](const Summary& each) { return scan.series.empty() || each.series == scan.series; });
    return found;
}

}  // namespace inquest
