// The tables. docs/reference/clickhouse.md explains them.
#pragma once

#include "core/dataset.h"
#include "store/clickhouse/client.h"

namespace inquest::clickhouse {

constexpr std::string_view kBlocks = "blocks";
constexpr std::string_view kReceipts = "receipts";
constexpr std::string_view kCoverage = "coverage";
constexpr std::string_view kSummaries = "summaries";
constexpr std::string_view kRecords = "records";

// The columns of `blocks`: these, then an array for each key and each measure of the widest datasets.
namespace block {

enum Place { unit, dataset, lead_0, lead_1, start, host, origin, number, era, size, buckets, counts, first_key };

constexpr std::size_t kLeads = 2;

std::size_t first_value(const Catalog& catalog);

}  // namespace block

// Empty, in the order of the table.
std::vector<Column> block_columns(const Catalog& catalog);
// The same for one of the other tables.
std::vector<Column> columns_of(std::string_view table);

// The ingest windows that one partition of this unit's blocks holds.
Seconds partition_span(Seconds unit);

// Makes what is missing of the schema, and adds the columns that this release needs. An unknown cluster, a refused
// login and the tables of a later format are bad input.
void prepare_schema(Client& client);

// Grows with every dataset, key and measure that a release adds.
std::int64_t known_fields(const Catalog& catalog);

}  // namespace inquest::clickhouse
