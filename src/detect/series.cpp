#include "detect/series.h"

#include <fmt/core.h>

#include "detect/baseline.h"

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
                       novelty_words(novelty.of), novelty.value, novelty.usual, novelty.usual, novelty.value);
}

}  // namespace

std::vector<Finding> find_in_series(const Series& series) {
    const BaselineRule rule;
    Baseline baseline(rule);
    std::vector<Finding> findings;
    bool shifted = false;
    std::size_t notice_outlived_at = 0;
    for (std::size_t i = 0; i < series.points.size(); ++i) {
        const auto [time, value] = series.points[i];
        const auto seen = baseline.add(time, value);
        if (seen.shift) {
            if (!shifted) {
                if (i < notice_outlived_at) {
                    findings.pop_back();
                    notice_outlived_at = 0;
                }
                findings.push_back(series_finding(series, "shift", kPage, seen.shift->started_at, time));
            }
            shifted = !seen.shift->ended_at;
            findings.back().ended_at = seen.shift->ended_at;
            findings.back().evidence = shift_evidence(*seen.shift);
        } else if (seen.novelty) {
            auto& notice = findings.emplace_back(series_finding(series, "novelty", kNotice, time, time));
            notice.ended_at = time;
            notice.evidence = novelty_evidence(*seen.novelty);
            notice_outlived_at = i + rule.shift.window + 1;
        }
    }
    return findings;
}

}  // namespace inquest
