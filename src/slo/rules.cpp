#include "slo/rules.h"

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "io/query/storage.h"
#include "io/query/view.h"
#include "io/rules/cause.h"
#include "links/rules/growth.h"
#include "slo/attainment.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

std::string breach_in_words(const SlaConfig& sla, const std::string& subject, const Attainment::Breach& breach) {
    return fmt::format("{} is breached for {}: {}.", sla.name, subject, breach.reason());
}

// Of the tenants in breach, the one that the finding began with keeps speaking for it.
void follow_storage_cause(Finding& finding, const Round& round, const SlaConfig& sla, const SlaOutcome& outcome) {
    const auto is_breached = [](const auto& entry) { return !entry.second.breaches.empty(); };
    auto lead = outcome.subjects.find(Evidence::parse(finding.evidence).value("diagnosed", ""));
    if (lead == outcome.subjects.end() || !is_breached(*lead)) {
        lead = std::ranges::find_if(outcome.subjects, is_breached);
    }
    if (lead != outcome.subjects.end()) {
        follow_cause(finding, round, {lead->first, conditions_of(sla.match)}, outcome.range.until,
                     breach_in_words(sla, lead->first, lead->second.breaches.front()));
    }
}

Finding& open_breach(Round& round, const SlaConfig& sla, const std::string& key, const std::string& subject,
                     const Attainment::Breach& breach) {
    const Query command{.command = sla.link.empty() ? "why" : "explain",
                        .subject = sla.link.empty() ? subject : sla.link,
                        .range = breach.range};
    Finding finding{.key = key,
                    .kind = "sla",
                    .severity = std::string(kPage),
                    .started_at = breach.range.since,
                    .detected_at = breach.range.until - 1,
                    .evidence = evidence_text({{"text", breach_in_words(sla, subject, breach)},
                                               {"objective", objective_text(sla)},
                                               {"command", command_line(command)}})};
    finding.concerns("sla", sla.name);
    finding.concerns("link", sla.link);
    if (!sla.link.empty()) {
        add_growing_users(finding, round.history, round.config, sla.link, breach.range, round.now);
    }
    return round.alerts.open(std::move(finding));
}

void watch_sla(Round& round, const SlaConfig& sla, std::map<bool, Seconds>& settled_by_kind, std::int64_t deadline_ns) {
    const auto key = fmt::format("sla\n{}\n", sla.name);
    Seconds& reached =
        round.progress.of(key, round_down(round.now - Round::kLongestCatchUp - sla.window, sla.window), round.now);
    if (round_down(reached, sla.window) + sla.window > round.now) {
        return;
    }
    // One bad window between good ones, or the reverse, must not page each time.
    const Seconds linger = std::min(2 * sla.window, 5 * kMinute);
    if (!settled_by_kind.contains(sla.link.empty())) {
        settled_by_kind[sla.link.empty()] = round.settled(sla.link.empty() ? io::kNfs : traffic::kSource).until;
    }
    const Seconds settled = settled_by_kind[sla.link.empty()];
    const auto judge_next_window = [&] {
        const TimeRange window{round_down(reached, sla.window), round_down(reached, sla.window) + sla.window};
        const auto outcome = judge_sla(round.history, round.config, sla, window, round.now);
        for (const auto& [subject, attainment] : outcome.subjects) {
            if (!attainment.breaches.empty()) {
                Finding* finding = round.alerts.find(key);
                finding =
                    finding != nullptr ? finding : &open_breach(round, sla, key, subject, attainment.breaches.front());
                finding->concerns(sla.link.empty() ? "tenant" : "service", subject);
                AlertState::confirm(*finding, subject, window.until, 3 * sla.window);
            } else if (attainment.of(Verdict::unknown) < sla.window) {
                round.alerts.release(key, subject, window.since, linger);
            }
        }
        if (Finding* finding = round.alerts.find(key); finding != nullptr && sla.link.empty()) {
            follow_storage_cause(*finding, round, sla, outcome);
        }
        reached = window.until;
        round.alerts.close_lapsed(key, reached);
    };
    const auto unjudged = [&] { return round_down(settled, sla.window) - round_down(reached, sla.window); };
    // Every SLA gets a window in each round, however long the others took.
    round.attempt([&] {
        for (bool is_first = true; unjudged() > 0 && (is_first || monotonic_ns() < deadline_ns); is_first = false) {
            judge_next_window();
        }
    });
    round.note_lag("the SLA " + sla.name, unjudged() > 0 ? settled - round_down(reached, sla.window) - sla.window : 0);
}

}  // namespace

void watch_slas(Round& round) {
    constexpr std::int64_t kLongestCatchingUpNs = 3 * kNsPerSecond;
    const auto deadline_ns = monotonic_ns() + kLongestCatchingUpNs;
    std::map<bool, Seconds> settled_by_kind;
    for (const auto& sla : round.config.get<Slas>()) {
        if (round.duties.all_hosts) {
            round.attempt([&] { watch_sla(round, sla, settled_by_kind, deadline_ns); });
        }
    }
}

}  // namespace inquest
