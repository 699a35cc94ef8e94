#include <algorithm>

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "core/agents.h"
#include "core/retirement.h"
#include "fleet/rules.h"

namespace inquest {
namespace {

constexpr std::string_view kAgentKeys = "agents\n";
constexpr std::string_view kHealthKeys = "agent health\n";
constexpr Seconds kAgentsCheckedEvery = 5;
constexpr Seconds kAgentsReturnIn = 20;
constexpr Seconds kSilenceBeforePage = 30;

// A host that was switched off for good must not page for ever.
constexpr Seconds kNoLongerExpectedAfter = kDay;

Finding& silence_of(Round& round, const AgentReport& report) {
    const Seconds heard = report.heard_ns / kNsPerSecond;
    for (Finding* finding : round.alerts.starting_with(kAgentKeys)) {
        if (finding->sources.contains(report.host) ||
            std::abs(finding->started_at - heard) <= kSilenceBeforePage + report.status.resolution) {
            return *finding;
        }
    }
    const auto text = fmt::format("Nothing has come from {} since {}, and it did not say that it stops.", report.host,
                                  format_time(heard));
    return round.alerts.open(
        {.key = fmt::format("{}{}", kAgentKeys, heard),
         .kind = "silent-agent",
         .severity = std::string(kPage),
         .started_at = heard,
         .detected_at = heard + report.status.resolution + kSilenceBeforePage,
         .evidence = evidence_text({{"text", text}, {"command", "inquest hosts --where state=silent"}})});
}

// One finding for each name that is shared, and one for all the stores: an image's fault is that of a whole fleet.
void watch_health(Round& round, const std::vector<AgentReport>& reports) {
    for (const auto& report : reports) {
        const Seconds due = report.heard_ns / kNsPerSecond + report.status.resolution;
        const auto raise = [&](const std::string& key, const char* kind, const std::string& text) -> Finding& {
            return keep_open(round, {.key = std::string(kHealthKeys) + key,
                                     .kind = kind,
                                     .severity = std::string(kPage),
                                     .evidence = evidence_text({{"text", text}, {"command", "inquest hosts"}})});
        };
        if (report.status.stopping || round.now > due + kSilenceBeforePage) {
            continue;
        }
        if (report.shares_a_name(reports, round.now)) {
            auto& finding = raise("name\n" + report.claimed_host, "duplicate-host", report.describe_shared_name());
            finding.concerns("host", report.claimed_host);
            finding.concerns("host", report.host);
        }
        if (!report.status.store_problem.empty()) {
            raise("store", "agent-store", report.describe_store_problem()).concerns("host", report.host);
        }
    }
    close_unconfirmed(round, kHealthKeys);
}

}  // namespace

void watch_agents(Round& round) {
    if (!round.duties.agents) {
        return;
    }
    Seconds& due = round.progress.of(std::string(kAgentKeys), 0, round.now + kAgentsCheckedEvery);
    if (round.now < due) {
        return;
    }
    due = round.now + kAgentsCheckedEvery;
    auto reports = AgentReport::all_in(round.history);
    watch_health(round, reports);
    std::ranges::stable_sort(reports, {}, &AgentReport::heard_ns);
    const TimeRange present{round.now - 1, round.now};
    auto coverage = round.history.coverage(present);
    // A hub may go on polling a switch or a service under the name that its host's agent had.
    std::erase_if(coverage, [](const Coverage& interval) { return interval.source.find(':') != std::string::npos; });
    const Retirements retirements(round.history, coverage, present, round.now);
    for (const auto& report : reports) {
        const Seconds heard = report.heard_ns / kNsPerSecond;
        // While no hub listened, no agent could be heard.
        if (round.listened_for < kAgentsReturnIn + report.status.resolution - 1) {
            continue;
        }
        if (report.status.stopping || retirements.contains(report.host, present) ||
            round.now < heard + report.status.resolution + kSilenceBeforePage) {
            for (const Finding* finding : round.alerts.starting_with(kAgentKeys)) {
                round.alerts.release(finding->key, report.host, heard);
            }
        } else if (round.now < heard + kNoLongerExpectedAfter) {
            auto& finding = silence_of(round, report);
            finding.concerns("host", report.host);
            AlertState::confirm(finding, report.host, round.now, kMinute);
        }
    }
    if (round.listened_for >= kAgentsReturnIn) {
        round.alerts.close_lapsed(kAgentKeys, round.now);
    }
}

}  // namespace inquest
