// The SQL that scans and roll-ups share.
#pragma once

#include <set>

#include "core/dataset.h"
#include "store/clickhouse/progress.h"

namespace inquest::clickhouse {

// What names a frame, in `blocks` and in `receipts`.
constexpr std::string_view kFrameName = "start, host, origin, number";

// A condition on blocks of `unit`: no roll-up before this ingest window has summed them. A retry may come in a later
// ingest window. `candidates` is a condition that narrows down the blocks in question.
std::string not_rolled_before(const Client& client, Seconds unit, Seconds window, const std::string& candidates);

// Unfolds a dataset's blocks into its rows.
class Unfolding {
public:
    explicit Unfolding(const Dataset& dataset) : dataset_(dataset) {}

    // Whether a key is a column of the block itself: the host, or a lead key.
    bool is_of_block(const std::string& key) const;

    // The expression for a key or the host.
    std::string key(const std::string& name);

    // The column that holds a key of the rows, before it is unfolded.
    std::string array_of(const std::string& name) const;

    // "sum(...) AS sum_N" for each measure, and "sumMap(...) AS latencies" if there is a histogram.
    std::vector<std::string> sums() const;

    // From FROM to WHERE, once every key has been asked for. A block that was stored twice is read once.
    // `of_blocks` is a condition that is tried before a block's arrays are read.
    std::string from(const Client& client, const std::string& of_blocks, const std::string& of_rows) const;

private:
    const Dataset& dataset_;
    std::set<std::size_t> keys_;
};

}  // namespace inquest::clickhouse
