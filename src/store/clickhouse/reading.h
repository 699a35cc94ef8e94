#pragma once

#include "store/clickhouse/progress.h"

namespace inquest::clickhouse {

// The history for one query, on one thread. A query is many scans, and what they share is asked only once.
class Reader : public History {
public:
    explicit Reader(Client& client) : client_(client) {}

    Scanned scan(const Scan& scan) const override;
    std::vector<Coverage> coverage(TimeRange range) const override;
    std::vector<Record> records(std::string_view collection, TimeRange range) const override;

private:
    void look_around(TimeRange range) const;
    Answer select(const std::string& sql) const;

    Client& client_;
    mutable Progress progress_;
    mutable std::optional<TimeRange> known_;
    mutable std::vector<Coverage> coarse_;  // Within `known_`: when any host sent less than seconds.
    mutable std::map<std::string, Answer> answers_;
};

}  // namespace inquest::clickhouse
