#pragma once

#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/history.h"

namespace inquest {

// A history for many scans of one interval that differ in their filters, such as one for each link. It reads the
// interval once, without a filter. What it has read stays as it was, so it must not live long.
class SharedScans : public History {
public:
    // What would take more than `max_bytes` in all is read anew for each scan.
    SharedScans(const History& history, std::size_t max_bytes) : history_(history), bytes_left_(max_bytes) {}

    // Of all steps, without the scan's filters. Nothing if they are too many to share.
    std::optional<std::size_t> row_count(const Scan& scan) const;

    Scanned scan(const Scan& scan) const override;
    std::vector<Coverage> coverage(TimeRange range) const override;
    std::vector<Record> records(std::string_view collection, TimeRange range) const override;
    std::vector<Summary> summaries(const SummaryScan& scan) const override;

private:
    using RowsByText = std::vector<std::vector<std::uint32_t>>;

    struct Reading {
        Scan scan;
        std::optional<Scanned> result;                                 // Nothing if it was too large.
        std::map<std::string, std::map<Seconds, RowsByText>> indexes;  // By key and step.

        bool can_answer(const Scan& wanted) const;
        const std::map<Seconds, RowsByText>& index(const std::string& key);
        Scanned answer(const Scan& wanted, const std::map<Seconds, RowsByText>* by_first_filter) const;
    };

    Reading& reading_for(Scan scan) const;

    const History& history_;
    mutable std::mutex mutex_;
    mutable std::size_t bytes_left_;
    mutable std::list<Reading> readings_;
    mutable std::map<std::pair<Seconds, Seconds>, std::vector<Coverage>> coverage_;
    mutable std::map<std::tuple<std::string, Seconds, Seconds>, std::vector<Record>> records_;
    mutable std::map<std::tuple<Seconds, Seconds, Seconds, Summary::Part>, std::vector<Summary>> summaries_;
};

}  // namespace inquest
