#include "config/parts.h"

namespace inquest {

void read_store(const Section& file, Config& config) {
    const auto store = file.section("store");
    if (!store) {
        return;
    }
    store->allow({"keep_seconds", "keep_minutes", "keep_hours", "max_size", "clickhouse", "cluster"});
    auto& retention = config.store.retention;
    const auto keep = [&](const char* key, Seconds fallback) {
        return store->duration_ns(key, kMinute * kNsPerSecond).value_or(fallback * kNsPerSecond) / kNsPerSecond;
    };
    retention.seconds = keep("keep_seconds", retention.seconds);
    retention.minutes = keep("keep_minutes", std::max(retention.minutes, retention.seconds));
    retention.hours = keep("keep_hours", std::max(retention.hours, retention.minutes));
    if (retention.minutes < retention.seconds) {
        throw store->error("keep_minutes", "'keep_minutes' must be at least as long as 'keep_seconds'");
    }
    if (retention.hours < retention.minutes) {
        throw store->error("keep_hours", "'keep_hours' must be at least as long as 'keep_minutes'");
    }
    retention.max_bytes = store->bytes("max_size").value_or(retention.max_bytes);
    if (retention.max_bytes < 1'000'000) {
        throw store->error("max_size", "'max_size' must be at least 1 MB");
    }
    config.store.clickhouse = store->texts("clickhouse");
    config.store.cluster = store->text("cluster").value_or("");
}

}  // namespace inquest
