#pragma once

#include <span>
#include <vector>

#include "core/history.h"
#include "store/clickhouse/client.h"

namespace inquest::clickhouse {

std::vector<Summary> read_summaries(Client& client, const SummaryScan& scan);
void insert_summaries(Client& client, std::span<const Summary> summaries);

}  // namespace inquest::clickhouse
