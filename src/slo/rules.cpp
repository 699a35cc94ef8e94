#include "slo/rules.h"

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "io/query/protocols.h"
#include "io/query/storage.h"
#include "io/rules/neighbours.h"
#include "links/rules/growth.h"
#include "slo/attainment.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

// The part that the tenant waited in longest, on the server that it waited for longest.
void add_storage_cause(Finding& finding, const Round& round, const std::string& tenant, TimeRange range) {
    const auto rows = select(round.history, {.dataset = &io::requests(),
                                             .range = range,
                                             .by = {"server"},
                                             .where = {{"tenant", tenant}},
                                             .derived = {tenant_field(round.config)}})
                          .rows();
    const auto waited = [&](std::size_t row) { return rows.value(row, io::total_ns) + rows.value(row, io::oldest_ns); };
    std::size_t worst = 0;
    for (std::size_t row = 1; row < rows.size(); ++row) {
        worst = waited(row) > waited(worst) ? row : worst;
    }
    if (rows.empty()) {
        return;
    }
    const std::string server(rows.key(worst, 0));
    finding.concerns("server", server);
    if (rows.value(worst, io::split_ops) > 0) {
        const char* cause = std::max({std::pair(rows.value(worst, io::queue_ns), "queue"),
                                      std::pair(rows.value(worst, io::network_ns), "network"),
                                      std::pair(rows.value(worst, io::server_ns), "server")},
                                     [](const auto& a, const auto& b) { return a.first < b.first; })
                                .second;
        auto evidence = Evidence::parse(finding.evidence);
        evidence["cause"] = cause;
        finding.evidence = evidence_text(evidence);
        finding.concerns("cause", cause);
        add_sentence(finding, fmt::format("Its requests to {} spent longest in the {}.", server, cause));
    }
    add_neighbours(finding, round.history, round.config, server, range);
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
                    .evidence = evidence_text(
                        {{"text", fmt::format("{} is breached for {}: {}.", sla.name, subject, breach.reason)},
                         {"objective", objective_text(sla)},
                         {"command", command_line(command)}})};
    finding.concerns("sla", sla.name);
    finding.concerns("link", sla.link);
    if (sla.link.empty()) {
        add_storage_cause(finding, round, subject, breach.range);
    } else {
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
        settled_by_kind[sla.link.empty()] = round.settled(sla.link.empty() ? io::source() : traffic::kSource).until;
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
