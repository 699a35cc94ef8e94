#include "io/rules/second.h"

#include <algorithm>

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "core/own_host.h"
#include "io/model/shapes.h"
#include "io/rules/cause.h"

namespace inquest {
namespace {

std::vector<std::string_view> states_of_kind(std::string_view kind) {
    if (kind == rpc::kErrors || kind == rpc::kLockWait) {
        return {kind == rpc::kErrors ? rpc::kErrors : rpc::kLockWait};
    }
    std::vector<std::string_view> states(rpc::kStates.begin(), rpc::kStates.end());
    std::erase_if(states, [](std::string_view state) { return state == rpc::kErrors || state == rpc::kLockWait; });
    return states;
}

Afflicted afflicted_by(const Finding& finding, const std::string& host, const std::string& server,
                       const std::string& tenant) {
    return {tenant, io::Place{host, server}.narrowing({}), states_of_kind(finding.kind)};
}

Query command_about(const io::Place& place, const std::string& tenant, TimeRange range) {
    const char* of_all = is_local_disk(place.server) ? "io" : "rpc";
    return {
        .command = tenant.empty() ? of_all : "why", .subject = tenant, .range = range, .where = place.narrowing({})};
}

// A tenant whose own load rose may be what slows the others, so one of those speaks for the finding.
std::string tenant_to_diagnose(const Finding& finding) {
    const auto evidence = Evidence::parse(finding.evidence);
    auto tenant = evidence.value("diagnosed", "");
    const auto names = finding.about.find("tenant");
    if (names == finding.about.end() || !(tenant.empty() || evidence.value("own_load_rose", false))) {
        return tenant;
    }
    const auto neighbours = evidence.value("neighbours", Evidence::array());
    const auto other = std::ranges::find_if(names->second, [&](const std::string& name) {
        return name != tenant &&
               std::ranges::none_of(neighbours, [&](const Evidence& each) { return each["tenant"] == name; });
    });
    return other != names->second.end() ? *other : tenant.empty() ? finding.only("tenant") : tenant;
}

}  // namespace

std::string StorageSecond::key(std::string_view server, std::string_view what) {
    return fmt::format("{}{}\n{}", kStorageKeys, server, what);
}

Query StorageSecond::command(const std::string& server, const std::string& tenant, Seconds since) const {
    return command_about({host, server}, tenant, {since, time + 1});
}

void StorageSecond::add_place(Finding& finding, const std::string& server, const std::string& tenant) const {
    finding.concerns("host", host);
    finding.concerns("server", server);
    finding.concerns("tenant", tenant);
}

Finding& StorageSecond::open(Finding finding, const std::string& server, const std::string& tenant) const {
    auto evidence = Evidence::parse(finding.evidence);
    evidence["cause"] = nullptr;
    evidence["command"] = command_line(command(server, tenant, finding.started_at));
    finding.evidence = evidence_text(evidence);
    finding.detected_at = time;
    follow_cause(finding, round, afflicted_by(finding, host, server, tenant), time + 1, evidence["text"]);
    return round.alerts.open(std::move(finding));
}

void follow_open_findings(Round& round, const std::string& host, TimeRange just_judged) {
    constexpr Seconds kYoung = 3 * kMinute;
    constexpr Seconds kLatest = 5;
    const Seconds until = just_judged.until;
    for (Finding* finding : round.alerts.starting_with(kStorageKeys)) {
        const Seconds every = until - finding->detected_at < kYoung ? 5 : 45;
        const bool goes_on =
            std::ranges::any_of(finding->sources, [](const auto& entry) { return !entry.second.is_over; });
        if (!goes_on || round_down(until, every) <= just_judged.since) {
            continue;
        }
        const auto server = finding->only("server");
        const auto tenant = tenant_to_diagnose(*finding);
        const auto before = finding->evidence;
        const auto episode = follow_cause(*finding, round, afflicted_by(*finding, host, server, tenant), until);
        if (finding->evidence != before) {
            auto evidence = Evidence::parse(finding->evidence);
            const TimeRange range{episode ? episode->range.since : finding->started_at, until};
            evidence["command"] = command_line(command_about({host, server}, tenant, range));
            finding->evidence = evidence_text(evidence);
        }
        if (episode && episode->has_lasted && !episode->has_ended && episode->range.until >= until - kLatest) {
            for (auto& [name, source] : finding->sources) {
                source.expires_at =
                    source.is_over ? source.expires_at : std::max(source.expires_at, until + kStorageTimeout);
            }
        }
    }
}

}  // namespace inquest
