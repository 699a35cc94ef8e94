#include "io/query/latency.h"

#include "base/error.h"
#include "core/unmatched.h"
#include "io/query/storage.h"
#include "io/query/view.h"

namespace inquest {
namespace {

// Two bands to each power of two: enough to see the modes, and few enough for a web page on a full link.
constexpr unsigned kBucketsInABand = 4;

Cell band_edge_ms(unsigned band) {
    return static_cast<double>(Histogram::lower_ns(band * kBucketsInABand)) / 1e6;
}

void add_bands(Table& table, const Histogram& histogram, std::optional<Seconds> time) {
    std::map<unsigned, std::int64_t> counts;
    for (const auto& bucket : histogram.buckets()) {
        counts[bucket.index / kBucketsInABand] += static_cast<std::int64_t>(bucket.count);
    }
    for (const auto& [band, count] : counts) {
        auto& cells = table.rows.emplace_back();
        if (time) {
            cells.emplace_back(*time);
        }
        cells.insert(cells.end(), {band_edge_ms(band), band_edge_ms(band + 1), count});
    }
}

Table answer_latency(const QueryInput& input) {
    if (!input.query.by.empty()) {
        throw bad_input("latency has one row for each band, so it takes no --by", "narrow it with --where");
    }
    const auto scanned = select_requests(input.history, input.config, selection_for(input.query, io::requests(), {}));

    using enum Column::Kind;
    Table table{.range = scanned.range,
                .columns = {{"from_ms", milliseconds}, {"to_ms", milliseconds}, {"ops", count}}};
    if (scanned.step > 0) {
        table.columns.insert(table.columns.begin(), {"time", time});
        table.summary.push_back({{"step_seconds", seconds, true}, scanned.step});
    }
    for (const auto& [start, rows] : scanned.steps) {
        if (!rows.empty()) {
            add_bands(table, rows.histogram(0), scanned.step > 0 ? std::optional(start) : std::nullopt);
        }
    }
    note_unmatched_requests(table, input, has_rows(scanned));
    add_storage_caveats(table, input);
    return table;
}

}  // namespace

QueryKind latency_query() {
    return {.name = "latency",
            .summary = "How many storage requests took how long: a histogram or, with --every, a heat map",
            .fields = request_fields(),
            .can_be_limited = true,
            .answer = [](const QueryInput& input) { return answer_for_one_protocol(input, answer_latency); }};
}

}  // namespace inquest
