#include "store/clickhouse/importer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/range_set.h"
#include "store/clickhouse/reading.h"
#include "store/clickhouse/schema.h"

namespace inquest::clickhouse {
namespace {

constexpr std::size_t kImportBytesAtOnce = 16'000'000;

std::string last_step_id(const std::string& origin) {
    return "finishing " + origin;
}

void refuse_overlap(const std::vector<Coverage>& incoming, const std::vector<Coverage>& stored) {
    std::map<std::string, RangeSet> times;
    for (const auto& interval : stored) {
        times[interval.host].add(interval.problem.empty() ? interval.range : TimeRange{});
    }
    for (const auto& interval : incoming) {
        if (interval.problem.empty() && times[interval.host].overlaps(interval.range)) {
            throw bad_input(fmt::format("ClickHouse already has history of {} that this store has too, and would count "
                                        "it twice",
                                        interval.host),
                            "import into an empty database, before any hub runs on it; agents then send what is newer");
        }
    }
}

}  // namespace

Importer::Importer(const ClickHouseConfig& config, const Catalog& catalog, const std::string& store_id,
                   const std::vector<Coverage>& coverage)
    : client_(config, catalog), origin_(std::string(kImportPrefix) + store_id) {
    prepare_schema(client_);
    const auto imported = Reader(client_).records(kImportedCollection, kAllTime);
    if (std::ranges::count(imported, origin_, &Record::id) > 0) {
        throw bad_input("this store has been imported already");
    }
    // An import that was cut off in its last step has left its own coverage.
    if (std::ranges::count(imported, last_step_id(origin_), &Record::id) == 0) {
        refuse_overlap(coverage, Reader(client_).coverage(kAllTime));
    }
}

void Importer::add(const std::string& host, const NumberedFrame& numbered) {
    blocks_.add({host, origin_}, numbered);
    if (blocks_.bytes() >= kImportBytesAtOnce) {
        insert_blocks(client_, blocks_, progress_);
        blocks_ = InsertBatch(client_.catalog());
    }
}

void Importer::finish(const std::vector<Coverage>& coverage, std::vector<Record> records, Horizons horizons,
                      const std::vector<std::pair<Origin, std::uint64_t>>& last_numbers) {
    insert_blocks(client_, blocks_, progress_);
    advance(client_, progress_, {.seconds_horizon = horizons.seconds, .minutes_horizon = horizons.minutes});
    const std::string collection(kImportedCollection);
    const Record last_step{collection, last_step_id(origin_), kAllTime};
    insert_records(client_, {&last_step, 1});
    insert_coverage(client_, coverage);
    for (const auto& [origin, number] : last_numbers) {
        records.push_back({collection, imported_id(origin), kAllTime, number});
    }
    insert_records(client_, records);
    const Record done{collection, origin_, kAllTime};
    insert_records(client_, {&done, 1});
}

}  // namespace inquest::clickhouse
