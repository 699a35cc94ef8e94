#pragma once

#include "core/catalog.h"
#include "core/history.h"
#include "store/clickhouse/wire.h"

namespace inquest::clickhouse {

// The blocks of one insert: a row for each frame, dataset and value of its lead keys.
class InsertBatch {
public:
    explicit InsertBatch(const Catalog& catalog);

    // A span of an hour is taken too.
    void add(const Origin& origin, const NumberedFrame& numbered);

    std::size_t size() const { return starts_.size(); }
    std::size_t bytes() const;

    // Gives each block its own minute as its ingest window, or the nearest within `windows`. Returns the earliest that
    // it gave.
    Seconds stamp(TimeRange windows);

    const std::vector<Column>& columns() const { return columns_; }

private:
    void add_blocks(const Origin& origin, const NumberedFrame& numbered, const Rows& rows);
    void add_arrays(const Rows& rows, const std::vector<std::size_t>& leads, const std::vector<std::size_t>& chosen);

    std::vector<Column> columns_;
    std::size_t first_value_;
    std::vector<Seconds> starts_;
};

}  // namespace inquest::clickhouse
