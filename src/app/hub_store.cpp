#include "app/hub_store.h"

#include <unistd.h>

#include <fmt/core.h>

#include "base/log.h"
#include "store/clickhouse/clickhouse_store.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {

HubStore open_hub_store(const StoreConfig& config, const std::string& folder, const std::string& hub_name) {
    if (!config.clickhouse.urls.empty()) {
        const auto store = std::make_shared<ClickHouseStore>(config, hub_name);
        return {.store = store,
                .reader = [store] { return store->reader(); },
                .place = fmt::format("the ClickHouse database '{}'", config.clickhouse.database),
                .is_shared = true,
                .set_retention = [store](const Retention& retention) { store->set_retention(retention); },
                .leads = [store] { return store->leads(); }};
    }
    const std::shared_ptr<SqliteStore> store = SqliteStore::open_for_writing(folder, config.retention);
    return {.store = store,
            .reader = [store] { return std::shared_ptr<const History>(store); },
            .place = folder,
            .set_retention = [store](const Retention& retention) { store->set_retention(retention); }};
}

OwnFrames::OwnFrames(Store& store, std::string host)
    : store_(store), origin_{std::move(host), fmt::format("{:x}-{}", wall_ns(), ::getpid())} {}

// A write that failed may have been stored all the same, so its frames keep their numbers until one succeeds.
void OwnFrames::write(std::span<const Frame> frames) {
    flush();
    const std::lock_guard lock(mutex_);
    for (const auto& frame : frames) {
        unconfirmed_.push_back({++last_number_, frame});
    }
    try {
        store_.append(origin_, unconfirmed_);
        unconfirmed_.clear();
    } catch (const std::exception& error) {
        log_debug(error.what());  // The next write tries again, and reports it.
    }
}

void OwnFrames::flush() {
    if (const std::lock_guard lock(mutex_); !unconfirmed_.empty()) {
        store_.append(origin_, unconfirmed_);
        unconfirmed_.clear();
    }
}

}  // namespace inquest
