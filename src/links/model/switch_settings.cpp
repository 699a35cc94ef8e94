#include <algorithm>

#include <fmt/core.h>

#include "links/model/readers.h"

namespace inquest {
namespace {

void refuse_beside(const Section& section, const std::string& chosen, const std::vector<std::string>& others) {
    for (const auto& key : others) {
        if (section.has(key)) {
            throw section.error(key, fmt::format("'{}' has no meaning beside '{}'", key, chosen), "remove one of them");
        }
    }
}

SnmpUser read_snmp_user(const Section& section) {
    SnmpUser user{
        .name = section.required_text("user"),
        .auth = section.one_of("auth", {"md5", "sha", "sha-224", "sha-256", "sha-384", "sha-512"}).value_or("sha"),
        .auth_password_file = section.path("auth_password_file").value_or(""),
        .privacy = section.one_of("privacy", {"des", "aes", "aes-192", "aes-256", "aes-192-cisco", "aes-256-cisco"})
                       .value_or("aes"),
        .privacy_password_file = section.path("privacy_password_file").value_or(""),
        .context = section.text("context").value_or(""),
    };
    if (section.has("auth") || section.has("privacy_password_file")) {
        section.required_text("auth_password_file");
    }
    if (section.has("privacy")) {
        section.required_text("privacy_password_file");
    }
    return user;
}

SwitchMetricsConfig read_switch_metrics(const Section& metrics) {
    SwitchMetricsConfig config{.endpoint =
                                   read_scrape_config(metrics, {"interface_label", "in_counter", "out_counter"})};
    if (metrics.has("in_counter") || metrics.has("out_counter")) {
        config.in_counter = metrics.required_text("in_counter");
        config.out_counter = metrics.required_text("out_counter");
        metrics.required_text("interface_label");
    }
    config.interface_label = metrics.text("interface_label").value_or("");
    return config;
}

}  // namespace

void read_switches(const Section& file, Network& network) {
    const std::vector<std::string> user_keys{"user",   "auth", "auth_password_file", "privacy", "privacy_password_file",
                                             "context"};
    std::vector<std::string> known{"name", "address", "community_file", "metrics",
                                   "poll", "refresh", "flows_from",     "sampling_rate"};
    known.insert(known.end(), user_keys.begin(), user_keys.end());

    for (const auto& section : file.sections("switch")) {
        section.allow(known);
        SwitchConfig device{.name = unique_name(section, network.switches)};
        section.each_text("flows_from", [&](const std::string& text) {
            const auto prefix = Prefix::parse(text);
            for (const auto& other : network.switches) {
                if (std::ranges::count(other.flows_from, prefix) > 0) {
                    throw bad_input(
                        fmt::format("the flow records from {} are those of '{}' already", text, other.name));
                }
            }
            device.flows_from.push_back(prefix);
        });
        device.sampling_rate = section.integer("sampling_rate", 1, 1 << 24).value_or(0);
        if (const auto metrics = section.section("metrics")) {
            refuse_beside(section, "metrics", {"address", "community_file"});
            refuse_beside(section, "metrics", user_keys);
            device.metrics = read_switch_metrics(*metrics);
            // Prometheus scrapes once a minute unless told otherwise, and its federation endpoint is no fresher.
            device.refresh_ns = kMinute * kNsPerSecond;
        } else if (device.flows_from.empty() || section.has("address") || section.has("community_file") ||
                   section.has("user")) {
            device.address = section.required_text("address");
            if (section.has("community_file")) {
                refuse_beside(section, "community_file", user_keys);
                section.required_text("community_file");
                device.community_file = *section.path("community_file");
            } else if (section.has("user")) {
                device.user = read_snmp_user(section);
            }
        }
        device.poll_ns = section.duration_ns("poll", kNsPerSecond / 10).value_or(device.poll_ns);
        device.refresh_ns = section.duration_ns("refresh", kNsPerSecond / 10).value_or(device.refresh_ns);
        for (const auto& [key, ns] : {std::pair("poll", device.poll_ns), std::pair("refresh", device.refresh_ns)}) {
            if (ns > 10 * kMinute * kNsPerSecond) {
                throw section.error(key, fmt::format("'{}' must be at most 10m", key));
            }
        }
        network.switches.push_back(std::move(device));
    }
}

}  // namespace inquest
