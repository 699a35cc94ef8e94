// Plain SQL for analysts. docs/reference/clickhouse.md describes the views.
#pragma once

#include "store/clickhouse/client.h"

namespace inquest::clickhouse {

// Makes the view of each dataset that has one, unless it is there with all its columns. The hub needs none of them, so
// a refusal is only logged.
void prepare_views(Client& client);

}  // namespace inquest::clickhouse
