#include "daemon/hub_store.h"

#include <fmt/core.h>

#include "daemon/systemd.h"
#include "store/clickhouse/clickhouse_store.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {

HubStore open_hub_store(const StoreConfig& config, const Catalog& catalog, const std::string& directory,
                        const std::string& hub_name) {
    const SlowStart slow_start;
    if (!config.clickhouse.urls.empty()) {
        const auto store = std::make_shared<ClickHouseStore>(config.clickhouse, catalog, hub_name);
        return {.store = store,
                .reader = [store] { return store->reader(); },
                .place = fmt::format("the ClickHouse database '{}'", config.clickhouse.database),
                .is_shared = true,
                .leads = [store] { return store->leads(); }};
    }
    const std::shared_ptr<SqliteStore> store = SqliteStore::open_for_writing(directory, catalog);
    return {.store = store, .reader = [store] { return std::shared_ptr<const History>(store); }, .place = directory};
}

OwnFrames::OwnFrames(Store& store, std::string host) : store_(store), origin_{std::move(host), random_id()} {}

// A write that failed may have been stored all the same, so its frames keep their numbers until one succeeds.
void OwnFrames::write(std::vector<Frame>& frames) {
    while (!unconfirmed_.empty() || !frames.empty()) {
        if (unconfirmed_.empty()) {
            for (auto& frame : std::exchange(frames, {})) {
                unconfirmed_.push_back({++last_number_, std::move(frame)});
            }
        }
        store_.append(origin_, unconfirmed_);
        unconfirmed_.clear();
    }
}

}  // namespace inquest
