#pragma once

#include "store/clickhouse/progress.h"

namespace inquest::clickhouse {

// The history for one query. A query is many scans, and what they share is asked only once.
class Reader : public History {
public:
    explicit Reader(Client& client) : client_(client) {}

    Scanned scan(const Scan& scan) const override;
    std::vector<Coverage> coverage(TimeRange range) const override;
    std::vector<Record> records(std::string_view collection, TimeRange range) const override;
    std::vector<Summary> summaries(const SummaryScan& scan) const override;

    std::optional<Record> record(std::string_view collection, std::string_view id) const;
    std::vector<Coverage> coverage_of(const std::string& host) const;
    std::optional<Seconds> oldest(Seconds unit) const;

    // What a host has in the frame's interval and datasets, of all runs or, while its frames are kept, of one.
    Frame rows_like(const Frame& frame, const std::string& host, const std::optional<std::string>& run) const;

    // The origins of a host's frames in an interval, also of those that are left only in sums.
    std::vector<std::string> origins_in(TimeRange interval, const std::string& host) const;

private:
    struct Outlook {
        TimeRange range;
        Progress progress;
        std::vector<Coverage> coarse;  // Within the range: when any host sent less than seconds.
    };

    std::shared_ptr<const Outlook> outlook_over(TimeRange range) const;
    Answer select(const std::string& sql) const;
    std::vector<Record> records_where(std::string_view collection, const std::string& condition) const;

    Client& client_;
    mutable std::mutex mutex_;
    mutable std::shared_ptr<const Outlook> outlook_;
    mutable std::map<std::string, Answer> answers_;
};

}  // namespace inquest::clickhouse
