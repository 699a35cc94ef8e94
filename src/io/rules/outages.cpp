#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "base/units.h"
#include "io/model/errors.h"
#include "io/query/storage.h"
#include "io/rules/second.h"

namespace inquest {
namespace {

constexpr std::uint64_t kStuckNs = 10 * kNsPerSecond;
constexpr std::uint64_t kStuckAmongAnsweredNs = 30 * kNsPerSecond;
constexpr Seconds kStuckLingers = 5;

// Failures page once a server has had them in so many seconds of a minute. A program that fails tries again slowly.
constexpr std::ptrdiff_t kFailingSeconds = 3;
constexpr Seconds kFailuresLinger = 30;
constexpr Seconds kFailuresTimeout = 30 * kMinute;

struct Waiting {
    std::uint64_t oldest_ns = 0;
    std::uint64_t in_flight = 0;
    bool is_answered = false;  // Other requests are, and the server has not asked these to wait.
    std::map<std::string, std::uint64_t> oldest_of_tenants;
};

std::map<std::string, Waiting> waiting_by_server(const Rows& rows, bool for_locks) {
    std::map<std::string, Waiting> servers;
    std::set<std::string> holding;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const std::string server(rows.key(row, "server"));
        auto& waiting = servers[server];
        const auto hold = io::hold_of(rows.key(row, "error"));
        if ((hold == io::Hold::lock) != for_locks) {
            continue;
        }
        const auto oldest_ns = rows.value(row, io::oldest_ns);
        waiting.oldest_ns = std::max(waiting.oldest_ns, oldest_ns);
        waiting.in_flight += rows.value(row, io::in_flight);
        if (hold == io::Hold::restart) {
            holding.insert(server);
        }
        waiting.is_answered = (waiting.is_answered || (hold == io::Hold::none && rows.value(row, io::ops) > 0)) &&
                              !holding.contains(server);
        auto& own = waiting.oldest_of_tenants[std::string(rows.key(row, "tenant"))];
        own = std::max(own, oldest_ns);
    }
    return servers;
}

void judge_waiting(const StorageSecond& second, bool for_locks) {
    const char* kind = for_locks ? "lock-wait" : "stuck";
    for (const auto& [server, waiting] : waiting_by_server(second.requests, for_locks)) {
        const auto key = StorageSecond::key(server, kind);
        Finding* finding = second.round.alerts.find(key);
        if (waiting.oldest_ns < (waiting.is_answered && finding == nullptr ? kStuckAmongAnsweredNs : kStuckNs)) {
            second.round.alerts.release(key, server, second.time, kStuckLingers);
            continue;
        }
        const auto waited = format_duration_ns(static_cast<double>(waiting.oldest_ns));
        const auto longest = std::ranges::max_element(waiting.oldest_of_tenants, {}, [](const auto& entry) {
                                 return entry.second;
                             })->first;
        if (finding == nullptr) {
            auto text = fmt::format("Requests to {} are stuck: the oldest has waited {}.", server, waited);
            if (for_locks) {
                const auto files =
                    select_requests(
                        second.round.history, second.round.config,
                        {.range = {second.time, second.time + 1},
                         .by = {"file"},
                         .where = {{"tenant", longest}, {"server", server}, {"error", std::string(io::kLockError)}}})
                        .rows();
                text = fmt::format("{} has waited {} to lock {}.", longest, waited,
                                   files.empty() ? "a file" : files.key(0, 0));
            }
            finding = &second.open(
                {.key = key,
                 .kind = kind,
                 .severity = std::string(for_locks ? kNotice : kPage),
                 .started_at = second.time + 1 - static_cast<Seconds>(waiting.oldest_ns / kNsPerSecond),
                 .evidence = evidence_text({{"text", text},
                                            {"waiting", waiting.in_flight},
                                            {"oldest_ms", rounded(static_cast<double>(waiting.oldest_ns) / 1e6)}})},
                server, longest);
        }
        for (const auto& [tenant, oldest_ns] : waiting.oldest_of_tenants) {
            if (oldest_ns >= kStuckNs) {
                second.add_place(*finding, server, tenant);
            }
        }
        AlertState::confirm(*finding, server, second.time, kStorageTimeout);
    }
}

// The start of the failures, if they are many enough to page for.
std::optional<Seconds> failing_since(const StorageSecond& second, const std::string& server) {
    const auto scanned = select_requests(
        second.round.history, second.round.config,
        {.range = {second.time + 1 - kMinute, second.time + 1}, .step = 1, .filters = {{"server", {server}}}});
    const auto fails = [](const auto& step) { return step.second.total(io::failed) > 0; };
    return std::ranges::count_if(scanned.steps, fails) >= kFailingSeconds
               ? std::optional(std::ranges::find_if(scanned.steps, fails)->first)
               : std::nullopt;
}

// A failure has ended only when the same tenant's same operation works again.
void judge_failures(const StorageSecond& second) {
    const auto& rows = second.requests;
    std::map<std::pair<std::string, std::string>, std::optional<std::size_t>> failing_rows;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const bool fails = rows.value(row, io::failed) > 0;
        if (fails || (rows.value(row, io::ops) > 0 && rows.key(row, "error").empty())) {
            auto& failing = failing_rows[{std::string(rows.key(row, "server")),
                                          fmt::format("{}\n{}", rows.key(row, "tenant"), rows.key(row, "op"))}];
            failing = fails ? row : failing;
        }
    }
    for (const auto& [place, row] : failing_rows) {
        const auto& [server, source] = place;
        const auto key = StorageSecond::key(server, rpc::kErrors);
        if (!row) {
            second.round.alerts.release(key, source, second.time, kFailuresLinger);
            continue;
        }
        const std::string tenant(rows.key(*row, "tenant"));
        Finding* finding = second.round.alerts.find(key);
        if (const auto since = finding == nullptr ? failing_since(second, server) : std::nullopt) {
            finding = &second.open({.key = key,
                                    .kind = std::string(rpc::kErrors),
                                    .severity = std::string(kPage),
                                    .started_at = *since,
                                    .evidence = evidence_text({{"text", fmt::format("The operation {} fails for {}.",
                                                                                    rows.key(*row, "op"), tenant)}})},
                                   server, tenant);
        }
        if (finding != nullptr) {
            second.add_place(*finding, server, tenant);
            AlertState::confirm(*finding, source, second.time, kFailuresTimeout);
        }
    }
}

}  // namespace

void judge_outages(const StorageSecond& second) {
    judge_waiting(second, false);
    judge_waiting(second, true);
    judge_failures(second);
}

}  // namespace inquest
