// Work that one hub does for all. It may be cut off anywhere, and two hubs may do it at once.
#pragma once

#include "store/clickhouse/progress.h"
#include "store/durable_store.h"

namespace inquest::clickhouse {

// Sums the seconds of finished ingest windows into minutes, and the minutes into hours.
void roll_up(Client& client, Progress progress, Seconds now);

// Moves the horizons, and deletes what lay behind them already.
void apply_retention(Client& client, Progress progress, const PerUnit<Seconds>& before, Seconds now);

}  // namespace inquest::clickhouse
