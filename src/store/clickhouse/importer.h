#pragma once

#include "core/scanning.h"
#include "store/clickhouse/writer.h"

namespace inquest::clickhouse {

// Takes in the history of another store. One that was cut off can be done again, if that store has not changed.
class Importer {
public:
    // A store that has been imported in full before is bad input. So is one with time that ClickHouse has already.
    Importer(const ClickHouseConfig& config, const Catalog& catalog, const std::string& store_id,
             const std::vector<Coverage>& coverage);

    // Frames of a second, a minute or an hour, which add up to all the history.
    void add(const std::string& host, const NumberedFrame& numbered);

    // `last_numbers` are those of the frames that agents have sent to that store, and may send once more.
    void finish(const std::vector<Coverage>& coverage, std::vector<Record> records, Horizons horizons,
                const std::vector<std::pair<Origin, std::uint64_t>>& last_numbers);

private:
    Client client_;
    std::string origin_;
    Progress progress_;
    InsertBatch blocks_{client_.catalog()};
};

}  // namespace inquest::clickhouse
