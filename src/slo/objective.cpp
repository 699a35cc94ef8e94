#include "slo/objective.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/units.h"
#include "io/model/errors.h"

namespace inquest {
namespace {

using Harm = Judgement::Harm;

constexpr double kNextToNothing = 1e-9;

std::string percent(double share) {
    return fmt::format("{:.10g}%", 100 * share);
}

// A request that failed was not served within any latency, so it counts among the slow ones of each percentile.
std::optional<std::string> breach_by_failures(const SlaConfig& sla, const TenantWindow& window) {
    const auto all = static_cast<double>(window.ops + window.failed);
    const auto falls_short = [&](std::uint64_t bad, double share) {
        return all - static_cast<double>(bad) < share * all * (1 - 1e-12);
    };
    bool is_breach = window.ops == 0 || falls_short(window.failed, sla.availability.value_or(0));
    for (const auto& latency : sla.latencies) {
        std::uint64_t slow = 0;
        for (const auto& [index, count] : window.latencies.buckets()) {
            slow += std::cmp_greater(Histogram::lower_ns(index), latency.limit_ns) ? count : 0;
        }
        is_breach = is_breach ||
                    (!falls_short(slow, latency.quantile) && falls_short(slow + window.failed, latency.quantile)) ||
                    falls_short(window.failed, latency.quantile);
    }
    if (window.failed == 0 || !is_breach) {
        return std::nullopt;
    }
    return fmt::format(
        "{} of {:.0f} requests failed with {}{}", window.failed, all, io::error_in_words(window.error),
        sla.availability ? fmt::format(", and the objective is {} available", percent(*sla.availability)) : "");
}

// A hung server completes few requests or none, so neither percentiles nor failures show it.
bool is_hung(const SlaConfig& sla, const TenantWindow& window) {
    constexpr double kUnavailableAfter = 10;
    const double oldest = static_cast<double>(window.oldest_ns) / kNsPerSecond;
    const auto length = static_cast<double>(std::min(window.seconds, sla.window));
    const auto exceeds = [&](const SlaConfig::Latency& each) {
        return std::cmp_greater(window.oldest_ns, each.limit_ns);
    };
    return (std::ranges::any_of(sla.latencies, exceeds) && (window.ops == 0 || oldest >= length / 2)) ||
           (sla.availability && oldest > (1 - *sla.availability) * length &&
            oldest >= std::clamp(length / 2, 1.0, kUnavailableAfter));
}

}  // namespace

bool keeps_storage_busy(std::uint64_t total_ns, std::uint64_t oldest_ns, Seconds seconds) {
    return static_cast<double>(total_ns + oldest_ns) >= 0.8 * kNsPerSecond * static_cast<double>(seconds);
}

Judgement judge_tenant(const SlaConfig& sla, const TenantWindow& window) {
    if (window.seconds <= 0) {
        return {Verdict::unknown};
    }
    if (auto breach = breach_by_failures(sla, window)) {
        const auto share = static_cast<double>(window.failed) / static_cast<double>(window.ops + window.failed);
        return {Verdict::breach, std::move(*breach), {Harm::failed, share}};
    }
    if (sla.max_iops && static_cast<double>(window.ops) > *sla.max_iops * static_cast<double>(window.seconds)) {
        return {Verdict::over_limit};
    }
    for (const auto& [name, quantile, limit_ns] : sla.latencies) {
        const auto limit = static_cast<double>(limit_ns);
        if (const auto latency = window.latencies.quantile_ns(quantile); latency && *latency > limit) {
            return {Verdict::breach,
                    fmt::format("{} was {}, and the objective is {}", name, format_duration_ns(*latency),
                                format_duration_ns(limit)),
                    {Harm::slow, *latency / limit}};
        }
    }
    if (is_hung(sla, window)) {
        const auto oldest = static_cast<Seconds>(window.oldest_ns / kNsPerSecond);
        return {
            Verdict::breach,
            fmt::format("a request had no answer after {}", format_duration_ns(static_cast<double>(window.oldest_ns))),
            {Harm::hung, static_cast<double>(window.oldest_ns)},
            window.ops > 0 ? std::optional(round_up(oldest + 1, sla.window)) : std::nullopt};
    }
    const bool asked = sla.min_iops && 2 * window.busy_seconds >= window.seconds;
    if (asked) {
        if (const double iops = static_cast<double>(window.busy_ops) / static_cast<double>(window.busy_seconds);
            iops < *sla.min_iops) {
            return {Verdict::breach,
                    fmt::format("it got {} IOps while busy, and the objective is {}", format_count(iops),
                                format_count(*sla.min_iops)),
                    {Harm::slow, *sla.min_iops / std::max(iops, kNextToNothing)}};
        }
    }
    return {window.ops > 0 ? Verdict::met : Verdict::idle};
}

Judgement judge_service(const SlaConfig& sla, double rate, const Demand& demand, bool link_is_full) {
    // Less than this is keep-alives.
    constexpr double kChatter = 0.002;
    if (rate >= sla.min_bits_per_second) {
        return {Verdict::met};
    }
    const bool kept_asking = demand.is_held_back || (demand.loses && demand.offered >= sla.min_bits_per_second);
    if (!kept_asking && (!link_is_full || demand.is_content || rate <= kChatter * sla.min_bits_per_second)) {
        return {Verdict::idle};
    }
    return {Verdict::breach,
            fmt::format("it got {} {}, and the objective is {}", format_bits_per_second(rate),
                        link_is_full ? "on a full link" : "while it had more to send",
                        format_bits_per_second(sla.min_bits_per_second)),
            {Harm::slow, sla.min_bits_per_second / std::max(rate, kNextToNothing)}};
}

std::string objective_text(const SlaConfig& sla) {
    if (!sla.link.empty()) {
        return fmt::format(">= {} on {}", format_bits_per_second(sla.min_bits_per_second), sla.link);
    }
    std::vector<std::string> parts;
    parts.reserve(sla.latencies.size() + 2);
    for (const auto& latency : sla.latencies) {
        parts.push_back(fmt::format("{} <= {}", latency.name, format_duration_ns(latency.limit_ns)));
    }
    if (sla.availability) {
        parts.push_back(fmt::format("{} available", percent(*sla.availability)));
    }
    if (sla.min_iops) {
        parts.push_back(fmt::format(">= {} IOps", format_count(*sla.min_iops)));
    }
    if (sla.max_iops) {
        parts.push_back(fmt::format("up to {} IOps", format_count(*sla.max_iops)));
    }
    for (const auto& [name, patterns] : sla.match.fields) {
        if (name == "op") {
            parts.push_back("for " + join(patterns, " and "));
        }
    }
    if (sla.max_size) {
        parts.push_back(fmt::format("for requests of up to {}", format_bytes(static_cast<double>(*sla.max_size))));
    }
    return join(parts, ", ");
}

}  // namespace inquest
