#pragma once

#include "core/query.h"
#include "format/prometheus/writer.h"

namespace inquest {

// An agent that sends to a hub sees neither the switch nor the other agents.
enum class Sight { own_host, everything };

// What queries say about the present: links and their heaviest users, open findings, and agents.
// A query that fails leaves its series out, and says so in inquest_query_success.
void write_gauges(MetricsWriter& out, const Answers& answers, Sight sight, Seconds now);

}  // namespace inquest
