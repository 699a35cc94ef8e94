// A hub's side of deliveries. The cursors are records, and change in the same transaction as the rows.
#pragma once

#include "core/catalog.h"
#include "core/delivery.h"
#include "store/sqlite/database.h"

namespace inquest {

Delivered store_delivery(Database& database, const Catalog& catalog, Delivery delivery);

// After damage that took blocks of these times: agents send those hours again.
void doubt_cursors(Database& database, const RangeSet& lost, Seconds now);

// After damage of unknown extent: agents send everything again, and it is compared with the blocks that are left.
void forget_cursors(Database& database, Seconds now);

}  // namespace inquest
