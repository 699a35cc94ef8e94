#pragma once

#include <map>
#include <optional>

#include "base/clock.h"
#include "core/config_reader/load.h"
#include "core/sites.h"
#include "format/prometheus/scrape_config.h"
#include "http/url.h"

namespace inquest {

struct SnmpUser {
    std::string name;
    std::string auth;  // "sha-256"...
    std::string auth_password_file;
    std::string privacy;  // "aes"...
    std::string privacy_password_file;
    std::string context;
};

struct SwitchMetricsConfig {
    ScrapeConfig endpoint;
    std::string interface_label;  // This and the two counters: empty for those of the known exporters.
    std::string in_counter;
    std::string out_counter;
};

struct SwitchConfig {
    std::string name;
    std::string address;
    std::string community_file;
    std::optional<SnmpUser> user;                // SNMPv3 in place of the community.
    std::optional<SwitchMetricsConfig> metrics;  // A metrics endpoint in place of SNMP.
    std::int64_t poll_ns = kNsPerSecond;
    std::int64_t refresh_ns = 10 * kNsPerSecond;  // The longest that the counters may stand still under load.
    std::vector<Prefix> flows_from;               // Where its flow records may come from, besides `address`.
    std::uint32_t sampling_rate = 0;              // For records that state none. 0 if unknown.

    bool can_be_polled() const { return !community_file.empty() || user || metrics; }
};

struct SitePair {
    std::string from;
    std::string to;

    auto operator<=>(const SitePair&) const = default;
};

// One interface that counts a link, or a part of it.
struct LinkMember {
    std::string switch_name;
    std::string interface;
    bool outbound = true;
    std::optional<double> capacity_bits_per_second;

    bool is_same_counter(const LinkMember& other) const {
        return switch_name == other.switch_name && interface == other.interface && outbound == other.outbound;
    }
};

struct TrafficClass {
    std::string name;
    std::vector<std::string> dscp;  // As rows name them.
    std::optional<double> capacity_bits_per_second;
};

// On a link that has classes, the class of a DSCP that none of them lists.
constexpr std::string_view kNoClass = "(no class)";

// One direction.
struct LinkConfig {
    std::string name;
    std::optional<double> capacity_bits_per_second;
    std::vector<SitePair> carries;
    std::vector<LinkMember> members;  // None if no switch counts this link.
    std::uint32_t framing_bytes = 18;
    SitePair ends;                    // The sites where it begins and ends. Either may be unknown, and so empty.
    std::optional<std::int64_t> hop;  // Its place among the links that carry the same pairs in series.
    std::vector<TrafficClass> classes;
    std::vector<Prefix> groups;  // If there are any, these multicast groups cross it, and no others.

    // Empty if the link has no classes, or the DSCP is unknown.
    std::string_view class_of(std::string_view dscp) const;
    bool lists_group(std::string_view group) const;
};

struct ServiceMetricsConfig {
    ScrapeConfig endpoint;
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
    std::optional<bool> counts_sent;  // Or received. If not given, the counts themselves must tell.
    std::optional<bool> is_relay;     // Unless it is said, that depends on the program.

    bool has_telemetry() const { return metrics || log; }
};

// The network as the configuration describes it.
struct Network {
    Sites sites;
    std::vector<SwitchConfig> switches;
    std::vector<LinkConfig> links;
    std::vector<ServiceConfig> services;
    std::map<std::string, ListenAddress> flows_listen;  // By its text.
    std::map<Prefix, std::string> peers;

    // The name in [peers] of the longest prefix that holds the address, or the empty text.
    std::string_view peer_name(std::string_view address) const;
};

// [[switch]], [[link]], [[service]], [flows] and [peers].
SectionReader network_sections();

}  // namespace inquest
