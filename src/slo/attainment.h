#pragma once

#include <array>

#include "core/query_kind.h"
#include "slo/objective.h"

namespace inquest {

// How one tenant or service fared under one SLA. Each second of the range has exactly one verdict.
struct Attainment {
    struct Breach {
        TimeRange range;  // Neighbouring windows are joined.
        Judgement worst;
        bool varies = false;  // Not all windows have the same reason.

        std::string reason() const { return (varies ? "at worst, " : "") + worst.reason; }
    };

    std::array<Seconds, kVerdicts> seconds{};
    std::vector<Breach> breaches;
    std::uint64_t served = 0;  // Requests, for storage.
    std::uint64_t failed = 0;

    Seconds& of(Verdict verdict) { return seconds[static_cast<std::size_t>(verdict)]; }
    Seconds of(Verdict verdict) const { return seconds[static_cast<std::size_t>(verdict)]; }
};

struct SlaOutcome {
    TimeRange range;  // Cut at `now`.
    std::map<std::string, Attainment> subjects;
    std::vector<std::string> notes;
};

// Tenants that do not meet the conditions on `tenant` may be left out.
SlaOutcome judge_sla(const History& history, const Config& config, const SlaConfig& sla, TimeRange range, Seconds now,
                     const std::vector<Condition>& tenants = {});

}  // namespace inquest
