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

private:
    struct Outlook {
        TimeRange range;
        Progress progress;
        std::vector<Coverage> coarse;  // Within the range: when any host sent less than seconds.
    };

    std::shared_ptr<const Outlook> outlook_over(TimeRange range) const;
    Answer select(const std::string& sql) const;

    Client& client_;
    mutable std::mutex mutex_;
    mutable std::shared_ptr<const Outlook> outlook_;
    mutable std::map<std::string, Answer> answers_;
};

}  // namespace inquest::clickhouse
