#include "alerting/detect/series.h"

#include <fmt/core.h>

namespace inquest {
namespace {

Finding series_finding(const Series& series, std::string_view kind, std::string_view severity, Seconds started_at,
                       Seconds detected_at) {
    return {.id = finding_id(fmt::format("{}\n{}", kind, series.name), detected_at),
            .kind = std::string(kind),
            .severity = std::string(severity),
            .subject = series.name,
            .started_at = started_at,
            .detected_at = detected_at};
}

std::string shift_evidence(const Shift& shift) {
    return fmt::format(R"({{"text":"{} from about {:.4g} to {:.4g}{}","usual":{:.6g},"value":{:.6g}}})",
                       shift.rise ? "rose" : "fell", shift.usual, shift.level,
                       shift.became_usual ? ", and stayed there" : "", shift.usual, shift.level);
}

std::string novelty_evidence(const Novelty& novelty) {
    return fmt::format(R"({{"text":"{} not seen before: {:.4g}, against a mean of {:.4g}","usual":{:.6g},"value":{}}})",
                       novelty_words(novelty.of), novelty.figure, novelty.usual_figure, novelty.usual, novelty.value);
}

}  // namespace

SeriesVerdict find_in_series(const Series& series, const BaselineRule& rule) {
    Baseline baseline(rule);
    std::vector<Finding> findings;
    bool shifted = false;
    std::optional<Observation> held;
    std::size_t held_for = 0;
    for (const auto& [time, value] : series.points) {
        const auto seen = baseline.add(time, value);
        if (seen.shift) {
            if (!shifted) {
                findings.push_back(series_finding(series, "shift", kPage, seen.shift->started_at, time));
            }
            shifted = !seen.shift->ended_at;
            findings.back().ended_at = seen.shift->ended_at;
            findings.back().evidence = shift_evidence(*seen.shift);
            held.reset();
        } else if (seen.novelty) {
            held = seen;
            held_for = 0;
        }
        if (held && (!baseline.shifts().may_be_shifting() || ++held_for > rule.shift.window)) {
            auto& notice = findings.emplace_back(series_finding(series, "novelty", kNotice, held->novel_since, time));
            notice.ended_at = time;
            notice.evidence = novelty_evidence(*held->novelty);
            held.reset();
        }
    }
    return {std::move(findings), held ? std::optional(held->novel_since) : std::nullopt};
}

}  // namespace inquest
