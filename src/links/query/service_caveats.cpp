#include "links/query/service_caveats.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"

namespace inquest {
namespace {

// Less than this of a link's bytes is a service's own chatter.
constexpr double kNotableUnsplitShare = 0.01;

// A service's counts reach the store this much after the traffic that they are about, beyond the time between readings.
constexpr Seconds kCountersDelay = 3;

// Every agent tries every service. Its silence matters only where it moves bytes that the other end has not split.
ledger::Names hosts_that_matter(const ServiceConfig& service, const ledger::Names& uses, const ledger::Names& splits) {
    ledger::Names hosts;
    for (const auto& use : uses) {
        const auto part = split(use, '\n');
        if (part.size() == 5 && part[0] == service.name &&
            !splits.contains(fmt::format("{}\n{}\n{}\n{}", part[2], part[1], part[3], part[4]))) {
            hosts.emplace(part[1]);
        }
    }
    return hosts;
}

void note_unsplit(LinkReport& report, const ServiceConfig& service, std::span<const Joined> slices, Seconds now) {
    std::uint64_t all_bytes = 0;
    std::uint64_t its_bytes = 0;
    std::map<std::string_view, std::uint64_t> by_host;
    for (const auto& slice : slices) {
        const Rows& rows = slice.entries;
        all_bytes += rows.total(ledger::bytes);
        for (std::size_t row = 0; row < rows.size(); ++row) {
            if (rows.key(row, "service") != service.name) {
                continue;
            }
            its_bytes += rows.value(row, ledger::bytes);
            if (const auto rule = rows.key(row, "basis");
                rule != ledger::basis::kEndUser && rule != ledger::basis::kNfs) {
                by_host[rows.key(row, "host")] += rows.value(row, ledger::bytes);
            }
        }
    }
    const auto most = std::max_element(by_host.begin(), by_host.end(),
                                       [](const auto& a, const auto& b) { return a.second < b.second; });
    const double unsplit = most == by_host.end() ? 0 : static_cast<double>(most->second);
    if (unsplit <= kNotableUnsplitShare * static_cast<double>(all_bytes)) {
        return;
    }
    const auto range = report.watch.range;
    const Seconds delay = kCountersDelay + (service.metrics ? service.metrics->every_ns / kNsPerSecond : 0);
    const double awaited_share = static_cast<double>(range.until + delay - now) / static_cast<double>(range.length());
    const char* cause =
        unsplit <= awaited_share * static_cast<double>(its_bytes) ? "its counts of the last seconds have yet to arrive"
        : service.log ? "it may log a transfer only at its end; `inquest doctor` there shows what it says"
                      : "`inquest doctor` there shows what it says";
    report.notes.push_back(
        fmt::format("{} names no end user for {} on {}: {}", service.name, format_bytes(unsplit), most->first, cause));
}

void note_unknown_sites(LinkReport& report, ledger::Names labels, const Sites& sites) {
    // An address outside every site is a client from elsewhere, and no mistake.
    std::erase_if(labels, [&](std::string_view site) {
        return site.empty() || site == kOther || sites.has(site) || Address::parse(site);
    });
    if (!labels.empty()) {
        report.notes.push_back(fmt::format("a service counts bytes for '{}'{}, which [sites] does not have: {}",
                                           *labels.begin(),
                                           labels.size() > 1 ? fmt::format(" and {} more", labels.size() - 1) : "",
                                           suggest(*labels.begin(), sites.names())));
    }
}

}  // namespace

void note_services(Joined& joined, const ledger::Slice& slice, const ledger::Places& places, const Network& network) {
    if (network.services.empty()) {
        return;
    }
    for (std::size_t row = 0; row < slice.traffic.size(); ++row) {
        const auto* service = ledger::usage_of(slice.traffic, row, network).service;
        if (service != nullptr && service->has_telemetry()) {
            const auto usage = ledger::usage_at(slice.traffic, row, places, network);
            joined.service_uses.insert(fmt::format("{}\n{}\n{}\n{}\n{}", service->name, usage.host,
                                                   places.host_of(usage.peer), usage.protocol, usage.port));
        }
    }
    const Rows& rows = joined.entries;
    for (std::size_t row = 0, rule = rows.column("basis"); row < rows.size(); ++row) {
        if (rows.key(row, rule) == ledger::basis::kEndUser) {
            joined.split_transfers.insert(fmt::format("{}\n{}\n{}\n{}", rows.key(row, "host"),
                                                      places.host_of(rows.key(row, "peer")), rows.key(row, "protocol"),
                                                      rows.key(row, "port")));
        }
    }
    for (std::size_t row = 0; row < slice.counters.size(); ++row) {
        joined.site_labels.emplace(places.site_called(slice.counters.key(row, "site")));
    }
}

void add_service_caveats(LinkReport& report, const LinkInput& input, std::span<const Joined> slices) {
    const LinkWatch& watch = report.watch;
    ledger::Names uses;
    ledger::Names splits;
    ledger::Names labels;
    for (const auto& slice : slices) {
        uses.insert(slice.service_uses.begin(), slice.service_uses.end());
        splits.insert(slice.split_transfers.begin(), slice.split_transfers.end());
        labels.insert(slice.site_labels.begin(), slice.site_labels.end());
    }
    for (const auto& service : input.network.services) {
        const auto hosts = hosts_that_matter(service, uses, splits);
        if (hosts.empty()) {
            continue;
        }
        const auto source = services::source(service.name);
        std::vector<Coverage> relevant;
        std::copy_if(
            watch.coverage.begin(), watch.coverage.end(), std::back_inserter(relevant),
            [&](const Coverage& interval) { return interval.source == source && hosts.contains(interval.host); });
        const auto gaps = find_gaps(relevant, source, watch.range, input.now);
        report.gaps.insert(report.gaps.end(), gaps.begin(), gaps.end());
        if (gaps.empty()) {
            note_unsplit(report, service, slices, input.now);
        }
    }
    note_unknown_sites(report, std::move(labels), input.network.sites);
}

}  // namespace inquest
