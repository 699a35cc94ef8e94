#pragma once

#include <vector>

#include "core/query_kind.h"
#include "http/message.h"

namespace inquest {

constexpr std::string_view kApiPath = "/api/v1";

// GET /api/v1/COMMAND?since=10m&by=user for every kind of query, as JSON or, with format=csv, as CSV.
// GET /api/v1 lists them. They refer to `kinds`. `answers` is called from several threads, and must apply
// a query's `seen_by`.
std::vector<Route> query_routes(const std::vector<QueryKind>& kinds, Answers answers, const Guard& readers,
                                const Guard& limited_readers);

}  // namespace inquest
