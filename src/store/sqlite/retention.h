#pragma once

#include "model/config.h"
#include "store/sqlite/database.h"

namespace inquest {

// Deletes what is past its age and then, while the store is too large, the oldest of the finest data.
// Nothing finer than an hour goes before it has been rolled up.
void apply_retention(Database& database, const Retention& retention, Seconds now);

}  // namespace inquest
