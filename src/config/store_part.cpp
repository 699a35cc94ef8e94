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
        const auto given_ns = store->duration_ns(key, kMinute * kNsPerSecond);
        return given_ns ? *given_ns / kNsPerSecond : fallback;
    };
    // A default gives way to what the file says of the other units.
    const Seconds longest = keep("keep_hours", INT64_MAX);
    retention.seconds = keep("keep_seconds", std::min(retention.seconds, keep("keep_minutes", longest)));
    retention.minutes = keep("keep_minutes", std::max(std::min(retention.minutes, longest), retention.seconds));
    retention.hours = keep("keep_hours", std::max(retention.hours, retention.minutes));
    if (retention.minutes < retention.seconds) {
        throw store->error("keep_minutes", "'keep_minutes' must be at least as long as 'keep_seconds'");
    }
    if (retention.hours < retention.minutes) {
        throw store->error("keep_hours", "'keep_hours' must be at least as long as 'keep_seconds' and 'keep_minutes'");
    }
    retention.max_bytes = store->bytes("max_size").value_or(retention.max_bytes);
    if (retention.max_bytes < 1'000'000) {
        throw store->error("max_size", "'max_size' must be at least 1 MB");
    }
    config.store.clickhouse = store->texts("clickhouse");
    config.store.cluster = store->text("cluster").value_or("");
}

}  // namespace inquest
