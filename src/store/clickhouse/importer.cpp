#include "store/clickhouse/importer.h"

#include "store/clickhouse/reading.h"
#include "store/clickhouse/schema.h"

namespace inquest::clickhouse {
namespace {

constexpr std::size_t kImportBytesAtOnce = 16'000'000;

}  // namespace

Importer::Importer(const ClickHouseConfig& config, const std::string& store_id)
    : client_(config), origin_("import:" + store_id) {
    prepare_schema(client_);
    const auto imported = Reader(client_).records(kImportedCollection, kAllTime);
    if (std::ranges::count(imported, origin_, &Record::id) > 0) {
        throw bad_input("this store has been imported already");
    }
}

void Importer::add(const std::string& host, const NumberedFrame& numbered) {
    blocks_.add({host, origin_}, numbered);
    if (blocks_.bytes() >= kImportBytesAtOnce) {
        insert_blocks(client_, blocks_, progress_);
        blocks_ = {};
    }
}

void Importer::finish(const std::vector<Coverage>& coverage, std::vector<Record> records, Horizons horizons,
                      const std::vector<std::pair<Origin, std::uint64_t>>& last_numbers) {
    insert_blocks(client_, blocks_, progress_);
    advance(client_, progress_, {.seconds_horizon = horizons.seconds, .minutes_horizon = horizons.minutes});
    insert_coverage(client_, coverage);
    const std::string collection(kImportedCollection);
    for (const auto& [origin, number] : last_numbers) {
        records.push_back({collection, imported_id(origin), kAllTime, number});
    }
    insert_records(client_, records);
    const Record done{collection, origin_, kAllTime};
    insert_records(client_, {&done, 1});
}

}  // namespace inquest::clickhouse
