#pragma once

#include <vector>

#include "http/message.h"
#include "core/query.h"

namespace inquest {

constexpr std::string_view kApiPath = "/api/v1";

// GET /api/v1/COMMAND?since=10m&by=user for every kind of query, as JSON or, with format=csv, as CSV.
// GET /api/v1 lists them. `answers` is called from several threads.
std::vector<Route> query_routes(Answers answers, const Guard& readers);

}  // namespace inquest
