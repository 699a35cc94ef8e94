#include "slo/settings.h"

#include <fmt/core.h>

#include "core/config_reader/checks.h"
#include "io/model/promises.h"
#include "io/model/protocols.h"
#include "links/model/settings.h"

namespace inquest {
namespace {

void read_link_objective(const Section& section, const Config& config, SlaConfig& sla) {
    section.allow({"name", "match", "window", "link", "min_rate"});
    sla.match = section.match("match", {"service"});
    section.required_text("link");
    sla.link = *section.one_of("link", names_of(config.get<Network>().links));
    if (!section.has("min_rate")) {
        throw section.error("min_rate", "an SLA on a link needs a rate", "write min_rate = \"20 Mbit/s\"");
    }
    sla.min_bits_per_second = *section.bits_per_second("min_rate");
    for (const auto& link : config.get<Network>().links) {
        if (link.name == sla.link && !link.capacity_bits_per_second) {
            throw section.error("link", "only a link's capacity tells a squeezed service from an idle one",
                                "give the [[link]] a capacity");
        }
    }
}

std::optional<double> read_availability(const Section& section) {
    const auto text = section.text("availability");
    if (!text) {
        return std::nullopt;
    }
    const auto percent = parse_number<double>(trim(replaced(*text, {{"%", ""}, {",", "."}})));
    if (!trim(*text).ends_with('%') || !percent || !(*percent > 0 && *percent <= 100)) {
        throw section.error("availability", fmt::format("'{}' is not a percentage", printable(*text)),
                            "write availability = \"99.9%\"");
    }
    return *percent / 100;
}

void read_storage_match(const Section& section, const Config& config, SlaConfig& sla) {
    sla.match = section.match("match", {"tenant", "server", "mount", "op", "protocol", "max_size"});
    const auto rule = section.section("match").value_or(section);
    sla.max_size = rule.bytes("max_size");
    std::erase_if(sla.match.fields, [](const Match::Field& field) { return field.name == "max_size"; });
    for (auto& [name, patterns] : sla.match.fields) {
        if (name == "op" || name == "protocol") {
            std::ranges::transform(patterns, patterns.begin(), lowercase);
        }
        for (const auto& pattern : name == "protocol" ? patterns : std::vector<std::string>{}) {
            const auto& known = config.get<io::Protocols>().names;
            if (std::ranges::none_of(known, [&](const std::string& each) { return glob_matches(pattern, each); })) {
                throw rule.error(name, fmt::format("there is no protocol '{}'", pattern), suggest(pattern, known));
            }
        }
    }
}

void read_storage_objective(const Section& section, const Config& config, SlaConfig& sla) {
    read_storage_match(section, config, sla);
    sla.availability = read_availability(section);
    for (const auto& [key, quantile] :
         {std::pair{"p50", 0.5}, {"p90", 0.9}, {"p95", 0.95}, {"p99", 0.99}, {"p999", 0.999}}) {
        if (const auto limit_ns = section.duration_ns(key)) {
            sla.latencies.push_back({key, quantile, *limit_ns});
        }
    }
    sla.min_iops = section.number("min_iops", 0, 1e12);
    sla.max_iops = section.number("max_iops", 0, 1e12);
    if (sla.latencies.empty() && !sla.min_iops && !sla.availability) {
        throw section.error("name", "this SLA has no objective",
                            "add p99, availability, min_iops, or link and min_rate");
    }
    if (sla.min_iops && sla.max_iops && *sla.min_iops > *sla.max_iops) {
        throw section.error("min_iops", "min_iops is above max_iops");
    }
}

void read_slas(const Section& file, Config& config) {
    for (const auto& section : file.sections("sla")) {
        section.allow({"name", "match", "window", "p50", "p90", "p95", "p99", "p999", "min_iops", "max_iops",
                       "availability", "link", "min_rate"});
        SlaConfig sla{.name = unique_name(section, config.edit<Slas>())};
        if (section.has("link") || section.has("min_rate")) {
            read_link_objective(section, config, sla);
        } else {
            read_storage_objective(section, config, sla);
        }
        const auto window_ns = section.duration_ns("window", kNsPerSecond).value_or(kMinute * kNsPerSecond);
        if (window_ns % kNsPerSecond != 0 || kDay * kNsPerSecond % window_ns != 0) {
            throw section.error("window", "a window must be whole seconds and divide a day", "write 10s, 1m, 5m or 1h");
        }
        sla.window = window_ns / kNsPerSecond;
        for (const auto& latency : sla.latencies) {
            config.edit<Promises>().push_back(
                {sla.match, sla.max_size, sla.window, latency.quantile, latency.limit_ns});
        }
        config.edit<Slas>().push_back(std::move(sla));
    }
}

}  // namespace

SectionReader sla_section() {
    return {{"sla"}, read_slas};
}

}  // namespace inquest
