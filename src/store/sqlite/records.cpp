#include "store/sqlite/records.h"

namespace inquest {
namespace {

Record record_in(const Database::Cursor& row, std::string_view collection) {
    return {std::string(collection),
            std::string(row.text(0)),
            {row.number(1), row.number(2)},
            static_cast<std::uint64_t>(row.number(3)),
            std::string(row.text(4))};
}

}  // namespace

std::vector<Record> read_records(Database& database, std::string_view collection, TimeRange range) {
    std::vector<Record> found;
    for (auto row = database.query("SELECT id, since, until, revision, body FROM records "
                                   "WHERE collection = ? AND until > ? AND since < ? ORDER BY +id",
                                   collection, range.since, range.until);
         row.next();) {
        found.push_back(record_in(row, collection));
    }
    return found;
}

std::optional<Record> read_record(Database& database, std::string_view collection, std::string_view id) {
    auto row = database.query("SELECT id, since, until, revision, body FROM records WHERE collection = ? AND id = ?",
                              collection, id);
    return row.next() ? std::optional(record_in(row, collection)) : std::nullopt;
}

void write_record(Database& database, const Record& record) {
    database.run(
        "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE "
        "SET since = ?3, until = ?4, revision = ?5, body = ?6 WHERE revision <= ?5",
        record.collection, record.id, record.range.since, record.range.until, record.revision, Blob{record.body});
}

}  // namespace inquest
