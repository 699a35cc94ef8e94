// What all the hubs of a store must agree on. Every figure only ever grows, so hubs need no lock to write one.
//
// Each block has an ingest window, in the column `era`: the minute that it describes or, if it came late, the minute in
// which it came. Blocks are rolled up and deleted by ingest window, so neither ever races with late data.
#pragma once

#include "core/history.h"
#include "store/clickhouse/client.h"

namespace inquest::clickhouse {

struct Progress {
    std::int64_t format = 0;
    std::int64_t fields = 0;  // `known_fields` of the latest release that has used the store.

    // Names the store to agents. It falls with time, so the first that a hub writes stays.
    std::int64_t instance = 0;

    Seconds sealed = 0;  // No block of an earlier ingest window is confirmed any more.

    // Blocks of earlier ingest windows have been summed into the next unit.
    Seconds seconds_rolled = 0;
    Seconds minutes_rolled = 0;

    // What starts earlier is no longer read in this unit.
    Seconds seconds_horizon = 0;
    Seconds minutes_horizon = 0;
    Seconds hours_horizon = 0;

    Seconds& rolled(Seconds unit) { return unit == 1 ? seconds_rolled : minutes_rolled; }
    Seconds rolled(Seconds unit) const { return unit == 1 ? seconds_rolled : minutes_rolled; }
    Seconds& horizon(Seconds unit) {
        return unit == 1 ? seconds_horizon : unit == kMinute ? minutes_horizon : hours_horizon;
    }

    // Takes a row of `progress_sql`. One that a later release wrote is passed over.
    void set(std::string_view name, std::int64_t value);
};

// Selects names and values.
std::string progress_sql(const Client& client);
Progress read_progress(Client& client);

// Stores those figures of `wanted` that are above the `known` ones, and returns the greater of each.
Progress advance(Client& client, Progress known, const Progress& wanted);

void insert_records(Client& client, std::span<const Record> records);

}  // namespace inquest::clickhouse
