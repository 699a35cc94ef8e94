// The configuration file as plain data. docs/reference/configuration.md describes each key.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "core/match.h"
#include "core/sites.h"

namespace inquest {

struct CaptureConfig {
    std::vector<std::string> uplinks;  // Globs. Empty: found from the routes.
    std::uint32_t max_rows = 32768;    // In the kernel, each second.
    bool traffic = true;               // Off on a host that watches only its storage.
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

// A page of metrics.
struct PageConfig {
    std::string url;
    std::string token_file;
    std::string user;  // With `password_file`, for HTTP Basic authentication.
    std::string password_file;
    std::string ca_file;
    bool allow_plaintext = false;
    Match labels;  // Series without these are passed over.
};

struct SnmpUser {
    std::string name;
    std::string auth;  // "sha-256"...
    std::string auth_password_file;
    std::string privacy;  // "aes"...
    std::string privacy_password_file;
    std::string context;
};

struct SwitchMetricsConfig {
    PageConfig page;
    std::string interface_label;  // This and the two counters: empty for those of the known exporters.
    std::string in_counter;
    std::string out_counter;
};

struct SwitchConfig {
    std::string name;
    std::string address;
    std::string community_file;
    std::optional<SnmpUser> user;                // SNMPv3 in place of the community.
    std::optional<SwitchMetricsConfig> metrics;  // A page in place of SNMP.
    std::int64_t poll_ns = kNsPerSecond;
    std::int64_t refresh_ns = 10 * kNsPerSecond;  // The longest that the counters may stand still under load.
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
    PageConfig page;
    std::string counter;
    std::string user_label;
    std::string site_label;
    std::int64_t every_ns = kNsPerSecond;
};

// The fields are members of each line's object; "a.b" may name a nested one.
struct ServiceLogConfig {
    std::string path;
    std::string user_field = "user";
    std::string bytes_field = "bytes";
    std::string site_field;
    std::string time_field;  // The transfer's end. Empty: when the line is read.
    std::string start_field;
    std::string duration_field;
    std::int64_t duration_unit_ns = kNsPerSecond;
};

struct ServiceConfig {
    std::string name;
    Match match;
    std::optional<ServiceMetricsConfig> metrics;
    std::optional<ServiceLogConfig> log;

    bool has_telemetry() const { return metrics || log; }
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
    struct Latency {
        std::string name;  // "p99".
        double quantile = 0;
        std::int64_t limit_ns = 0;
    };

    std::string name;
    Match match;
    Seconds window = kMinute;

    // For tenants of storage.
    std::vector<Latency> latencies;
    std::optional<double> min_iops;
    std::optional<double> max_iops;

    // Or for services on a link.
    std::string link;
    double min_bits_per_second = 0;
};

struct AlertConfig {
    enum class Kind { alertmanager, webhook };

    std::string name;
    Kind kind = Kind::alertmanager;
    std::string url;
    std::string url_file;  // In place of `url`, when the URL is itself the secret.
    std::string token_file;
    std::string user;  // With `password_file`, for HTTP Basic authentication.
    std::string password_file;
    std::string ca_file;
    bool allow_plaintext = false;
    bool pages_only = false;
    Seconds hold = kMinute;  // How long an alert that could only be sent after its end stays firing.
};

struct Retention {
    Seconds seconds = kDay;
    Seconds minutes = 30 * kDay;
    Seconds hours = 400 * kDay;
    std::uint64_t max_bytes = 10'000'000'000;
};

struct ClickHouseConfig {
    std::vector<std::string> urls;  // Empty for SQLite.
    std::string cluster;            // Empty for plain tables on one server.
    std::string database = "inquest";
    std::string user;
    std::string password_file;
    std::string ca_file;
    bool allow_plaintext = false;

    bool operator==(const ClickHouseConfig&) const = default;
};

struct StoreConfig {
    Retention retention;
    ClickHouseConfig clickhouse;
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
    std::vector<AlertConfig> alerts;

    // By top-level key: a text that changes when that part of the file does, or a file that it names.
    std::map<std::string, std::string> fingerprints;
};

}  // namespace inquest
