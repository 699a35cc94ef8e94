#include "store/sqlite/blocks.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {

SqliteStore::Contents SqliteStore::export_contents(const BlockVisitor& visit) const {
    Contents contents{.coverage = coverage(kAllTime)};
    read([&](Database& database) {
        contents.horizons = read_horizons(database);
        const auto [seconds, minutes] = contents.horizons;
        // A block counts if its unit is the finest for its time, or if it came so late that it is in no sum yet.
        for (auto block = database.query(
                 "SELECT id, unit, start, host, dataset, data FROM blocks b WHERE "
                 "unit = CASE WHEN start < ?2 THEN 3600 WHEN start < ?1 THEN 60 ELSE 1 END OR "
                 "unit < CASE WHEN start < ?2 THEN 3600 WHEN start < ?1 THEN 60 ELSE 1 END AND EXISTS "
                 "(SELECT 1 FROM unrolled u WHERE (u.unit, u.start, u.block) = (b.unit, b.start, b.id)) ORDER BY id",
                 seconds, minutes);
             block.next();) {
            const Dataset* dataset = catalog_.find(block.text(4));
            if (dataset == nullptr) {
                throw Error(database.path() + " holds data of a later release", "use that release, or a later one");
            }
            NumberedFrame numbered{static_cast<std::uint64_t>(block.number(0)), {block.number(2), block.number(1)}};
            merge_stored_block(database, numbered.frame.rows(*dataset), block.text(5));
            visit(std::string(block.text(3)), numbered);
        }
        for (auto row = database.query("SELECT collection, id, since, until, revision, body FROM records");
             row.next();) {
            contents.records.push_back({std::string(row.text(0)),
                                        std::string(row.text(1)),
                                        {row.number(2), row.number(3)},
                                        static_cast<std::uint64_t>(row.number(4)),
                                        std::string(row.text(5))});
        }
        for (auto row = database.query("SELECT host, store_id, last_number FROM origins"); row.next();) {
            contents.last_numbers.emplace_back(Origin{std::string(row.text(0)), std::string(row.text(1))},
                                               row.number(2));
        }
    });
    return contents;
}

}  // namespace inquest
