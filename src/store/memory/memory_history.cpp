#include "store/memory/memory_history.h"

#include <algorithm>

#include "core/gaps.h"
#include "core/scanning.h"

namespace inquest {

void MemoryHistory::add(std::string host, Frame frame) {
    const std::lock_guard lock(mutex_);
    note_coverage(entries_.emplace_back(Entry{std::move(host), std::move(frame)}));
}

void MemoryHistory::note_coverage(const Entry& entry) {
    for (const auto& interval : entry.frame.coverage) {
        auto& ranges = covered_[{entry.host, interval.source, interval.problem, entry.frame.span}];
        if (!ranges.empty() && ranges.back().until == interval.range.since) {
            ranges.back().until = interval.range.until;
        } else {
            ranges.push_back(interval.range);
        }
    }
}

void MemoryHistory::note_coverage_anew() {
    covered_.clear();
    std::ranges::for_each(entries_, [&](const Entry& entry) { note_coverage(entry); });
}

void MemoryHistory::merge_before(Seconds time) {
    const std::lock_guard lock(mutex_);
    std::deque<Entry> merged;
    std::map<std::string, Frame*> first_of_host;
    for (auto& entry : entries_) {
        Frame*& first = first_of_host[entry.host];
        if (entry.frame.start >= time) {
            merged.push_back(std::move(entry));
        } else if (first == nullptr) {
            first = &merged.emplace_back(std::move(entry)).frame;
        } else {
            first->merge(entry.frame);
            first->cap();
        }
    }
    entries_ = std::move(merged);
    note_coverage_anew();
}

void MemoryHistory::forget_before(Seconds time) {
    const std::lock_guard lock(mutex_);
    if (std::erase_if(entries_, [&](const Entry& entry) { return entry.frame.start < time; }) > 0) {
        note_coverage_anew();
    }
}

Scanned MemoryHistory::scan(const Scan& scan) const {
    Scanned result = empty_result(scan, coverage(scan.range));
    const std::lock_guard lock(mutex_);
    ScanBudget budget(scan.max_bytes);
    for (const auto& [host, frame] : entries_) {
        if (const Rows* rows = frame.find(*scan.dataset); rows != nullptr && result.range.contains(frame.start)) {
            Rows& sum = step_rows(result, scan, frame.start);
            const auto rows_before = sum.size();
            sum.merge(*rows, host, scan.where);
            budget.charge(sum, rows_before);
        }
    }
    drop_empty_steps(result);
    return result;
}

std::vector<Coverage> MemoryHistory::coverage(TimeRange range) const {
    const std::lock_guard lock(mutex_);
    std::vector<Coverage> all;
    for (const auto& [kind, ranges] : covered_) {
        const auto& [host, source, problem, resolution] = kind;
        for (const auto covered : ranges) {
            all.push_back({source, covered, problem, host, resolution});
        }
    }
    return coverage_around(std::move(all), range);
}

std::vector<Record> MemoryHistory::records(std::string_view collection, TimeRange range) const {
    const std::lock_guard lock(mutex_);
    std::vector<Record> found;
    for (const auto& [key, record] : records_) {
        if (record.collection == collection && record.range.overlaps(range)) {
            found.push_back(record);
        }
    }
    return found;
}

void MemoryHistory::append(const Origin& origin, std::span<const NumberedFrame> frames) {
    const std::lock_guard lock(mutex_);
    auto& last = last_numbers_[{origin.host, origin.run}];
    for (const auto& [number, frame] : frames) {
        if (number > last) {
            note_coverage(entries_.emplace_back(Entry{origin.host, frame}));
            last = number;
        }
    }
}

void MemoryHistory::put(std::span<const Record> records) {
    const std::lock_guard lock(mutex_);
    for (const auto& record : records) {
        if (auto& known = records_[{record.collection, record.id}]; record.revision >= known.revision) {
            known = record;
        }
    }
}

std::vector<Summary> MemoryHistory::summaries(const SummaryScan& scan) const {
    const std::lock_guard lock(mutex_);
    std::vector<Summary> found;
    for (auto each = summaries_.lower_bound({scan.unit, scan.range.since, ""});
         each != summaries_.end() && each->second.unit == scan.unit && each->second.start < scan.range.until; ++each) {
        if (scan.series.empty() || each->second.series == scan.series) {
            auto& parts = found.emplace_back(each->second).parts;
            std::fill(parts.begin() + scan.last_part + 1, parts.end(), "");
        }
    }
    return found;
}

void MemoryHistory::put_summaries(std::span<const Summary> summaries) {
    const std::lock_guard lock(mutex_);
    for (const auto& summary : summaries) {
        summaries_[{summary.unit, summary.start, summary.series}] = summary;
    }
}

}  // namespace inquest
