#include "daemon/config/store_config.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace inquest {
namespace {

// These names go into SQL and into ZooKeeper's paths.
std::optional<std::string> clickhouse_name(const Section& store, const std::string& key) {
    const auto name = store.text(key);
    const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) || letter == '_' || letter == '-'; };
    if (name && (name->empty() || !std::ranges::all_of(*name, is_plain))) {
        throw store.error(key, fmt::format("'{}' must be made of letters, digits, '_' and '-'", key));
    }
    return name;
}

ClickHouseConfig read_clickhouse(const Section& store) {
    ClickHouseConfig clickhouse;
    store.each_text("clickhouse", [&](const std::string& url) {
        if (!lowercase(url).starts_with("http://") && !lowercase(url).starts_with("https://")) {
            throw bad_input("a ClickHouse server's URL must begin with http:// or https://",
                            "give its HTTP interface, such as http://127.0.0.1:8123");
        }
        clickhouse.urls.push_back(url);
    });
    for (const char* key : {"cluster", "database", "user", "password_file", "ca_file", "allow_plaintext"}) {
        if (clickhouse.urls.empty() && store.has(key)) {
            throw store.error(key, fmt::format("'{}' needs the servers in 'clickhouse'", key));
        }
    }
    clickhouse.cluster = clickhouse_name(store, "cluster").value_or("");
    if (clickhouse.cluster.empty() && clickhouse.urls.size() > 1) {
        throw store.error("clickhouse", "several ClickHouse servers need 'cluster': each would hold only a part");
    }
    clickhouse.database = clickhouse_name(store, "database").value_or(clickhouse.database);
    clickhouse.user = store.text("user").value_or("");
    clickhouse.password_file = store.path("password_file").value_or("");
    clickhouse.ca_file = store.path("ca_file").value_or("");
    clickhouse.allow_plaintext = store.flag("allow_plaintext").value_or(false);
    return clickhouse;
}

void read_store(const Section& file, Config& config) {
    const auto store = file.section("store");
    if (!store) {
        return;
    }
    store->allow({"keep_seconds", "keep_minutes", "keep_hours", "max_size", "clickhouse", "cluster", "database", "user",
                  "password_file", "ca_file", "allow_plaintext"});
    auto& retention = config.edit<StoreConfig>().retention;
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
    config.edit<StoreConfig>().clickhouse = read_clickhouse(*store);
}

}  // namespace

SectionReader store_section() {
    return {{"store"}, read_store};
}

}  // namespace inquest
