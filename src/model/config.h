// The configuration file as plain data. docs/configuration.md describes each key.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "model/match.h"
#include "model/sites.h"

namespace inquest {

struct CaptureConfig {
    std::vector<std::string> uplinks;  // Globs. Empty: found from the routes.
    std::uint32_t max_rows = 32768;    // In the kernel, each second.
};

struct HubConfig {
    std::string token_file;
    std::string read_token_file;
    bool allow_plaintext = false;
    std::string certificate_file;
    std::string key_file;
    std::string ca_file;
    std::vector<std::string> urls;  // Of the hubs that an agent sends to, unless --hub names others.
    bool spread = false;            // Each agent prefers another of them, by its name; else all prefer the first.
    Seconds resolution = 1;
    std::string listen;
};

struct SwitchConfig {
    std::string name;
    std::string address;
    std::string community_file;
    std::int64_t poll_ns = kNsPerSecond;
};

struct SitePair {
    std::string from;
    std::string to;

    auto operator<=>(const SitePair&) const = default;
};

struct LinkConfig {
    std::string name;
    std::optional<double> capacity_bits_per_second;
    std::vector<SitePair> carries;
    std::string switch_name;  // Empty if no switch counts this link.
    std::string interface;
    bool outbound = true;
    std::uint32_t framing_bytes = 18;
};

struct ServiceMetricsConfig {
    std::string url;
    std::string counter;
    std::string user_label;
    std::int64_t every_ns = kNsPerSecond;
};

struct ServiceConfig {
    std::string name;
    Match match;
    std::optional<ServiceMetricsConfig> metrics;
};

struct TenantConfig {
    std::string name;
    Match match;
};

struct StorageConfig {
    std::int64_t slow_request_ns = 10'000'000;  // Single NFS requests are kept from this latency on.
    std::int64_t slow_part_ns = 15'000'000;     // A connection is not "ok" once a part of its latency is this long.
    bool probe = true;
    std::int64_t probe_every_ns = 2 * kNsPerSecond;
};

struct SlaConfig {
    std::string name;
    Match match;
    std::optional<std::int64_t> p99_ns;
    std::optional<double> max_iops;
    Seconds window = kMinute;
};

struct Retention {
    Seconds seconds = kDay;
    Seconds minutes = 30 * kDay;
    Seconds hours = 400 * kDay;
    std::uint64_t max_bytes = 10'000'000'000;
};

struct StoreConfig {
    Retention retention;
    std::vector<std::string> clickhouse;
    std::string cluster;
};

struct Config {
    Sites sites;
    CaptureConfig capture;
    HubConfig hub;
    StoreConfig store;
    StorageConfig storage;
    std::vector<SwitchConfig> switches;
    std::vector<LinkConfig> links;
    std::vector<ServiceConfig> services;
    std::vector<TenantConfig> tenants;
    std::vector<SlaConfig> slas;

    // By top-level key: a text that changes when that part of the file does, or a file that it names.
    std::map<std::string, std::string> fingerprints;
};

}  // namespace inquest
