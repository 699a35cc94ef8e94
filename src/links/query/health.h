// A link's peak, its time spent full and its trouble, from the finest steps that are affordable.
#pragma once

#include "links/query/moments.h"
#include "links/query/trouble.h"

namespace inquest {

struct LinkHealth {
    Seconds step = 1;  // Of the moments.
    std::vector<Moment> moments;
    Seconds full_step = 1;  // The longest that has counted as full as a whole.
    std::optional<Trouble> trouble;
};

std::optional<Trouble> trouble_of(const LinkInput& input, const LinkConfig& link, const LinkReport& report);

LinkHealth health_of(const LinkInput& input, const LinkConfig& link, const LinkReport& report);

struct HealthFigures {
    std::optional<double> peak_use;
    std::optional<Seconds> full_seconds;
    std::optional<double> loss;
    std::optional<double> rtt_ms;

    std::vector<Figure> figures() const;
};

HealthFigures figures_of(const LinkHealth& health, const LinkReport& report, const LinkPeriod& period);

}  // namespace inquest
