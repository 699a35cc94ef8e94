// The one view through which queries and rules see storage, whatever its protocol.
#pragma once

#include "core/query_kind.h"
#include "core/select.h"
#include "io/model/datasets.h"
#include "io/model/protocols.h"

namespace inquest {

// With `tenant` and the fields of teams/owner_fields.h. The dataset is io::requests() unless another is given. That one
// and io::slowest() then hold the rows of NFS too.
Scanned select_requests(const History& history, const Config& config, Selection selection);

// Without a step. A limited reader gets the requests, bytes and time of everybody else as one row, (others), so the
// conditions must name only what the reader shares with them.
Rows requests_with_others(const History& history, const Config& config, const Selection& selection);

// When the hosts and protocols that `where` admits were being watched.
std::vector<Coverage> storage_coverage(const History& history, TimeRange range, const std::vector<Condition>& where);

// For watched_seconds() over that coverage.
constexpr std::string_view kAnyProtocol = "*";

// `add_caveats` for the protocols that the query admits.
void add_storage_caveats(Table& table, const QueryInput& input);

// "The protocols that were watched are nfs and block. ..."
std::string watched_in_words(const QueryInput& input);

// One figure for a local disk and a server together would mislead. So unless the query chooses, this narrows it to one
// of the protocols that have requests, NFS first, and adds a note that says so.
Table answer_for_one_protocol(const QueryInput& input, Table (*answer)(const QueryInput&));

namespace io {

// A part of a latency is trouble from this length on, even if it is usual.
double backstop_ns(const Config& config);

}  // namespace io
}  // namespace inquest
