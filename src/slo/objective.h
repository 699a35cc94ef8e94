// Whether an SLA was kept in one window.
#pragma once

#include <utility>

#include "core/histogram.h"
#include "links/query/link_load.h"
#include "slo/settings.h"

namespace inquest {

enum class Verdict { met, breach, idle, over_limit, unknown };
constexpr std::size_t kVerdicts = 5;

struct Judgement {
    Verdict verdict = Verdict::met;
    std::string reason;  // Of a breach.

    // Ranks breaches: failures are worse than a hang, and a hang than slowness. The number ranks those of one kind.
    enum class Harm { slow, hung, failed };
    std::pair<Harm, double> harm;

    // Where history is coarser than the SLA's window: how much of it a hang is known to have breached.
    std::optional<Seconds> breached_seconds;
};

struct TenantWindow {
    Seconds seconds = 0;    // That were watched.
    std::uint64_t ops = 0;  // That were answered, and did not fail.
    std::uint64_t failed = 0;
    std::string error;            // Of one of those.
    std::uint64_t oldest_ns = 0;  // Of the requests in flight.
    Histogram latencies;

    // The seconds in which the tenant kept the storage busy, and what it got in them.
    Seconds busy_seconds = 0;
    std::uint64_t busy_ops = 0;
};

// Whether a request was outstanding nearly all the time: only then is a low rate the storage's doing.
bool keeps_storage_busy(std::uint64_t total_ns, std::uint64_t oldest_ns, Seconds seconds);

Judgement judge_tenant(const SlaConfig& sla, const TenantWindow& window);

// Rates are bits a second. A service below its rate is owed nothing unless it asked for more.
Judgement judge_service(const SlaConfig& sla, double rate, const Demand& demand, bool link_is_full);

// "p99 <= 10.0 ms, up to 5.00k IOps".
std::string objective_text(const SlaConfig& sla);

}  // namespace inquest
