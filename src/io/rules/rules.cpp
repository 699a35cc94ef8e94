#include "io/rules/rules.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "base/units.h"
#include "io/query/protocols.h"
#include "io/query/storage.h"
#include "io/rules/neighbours.h"

namespace inquest {
namespace {

using enum Circumstances::Figure;

constexpr BaselineRule kIopsRule{{.negligible = 1, .max_gap = kMinute}, kMinute};
constexpr std::string_view kStorageKeys = "storage\n";

// A second is a sample if it has this many requests, or fewer that took most of it.
constexpr std::uint64_t kEnoughRequests = 5;
constexpr std::uint64_t kMostOfASecondNs = 700'000'000;

constexpr std::uint64_t kStuckNs = 10 * kNsPerSecond;
constexpr std::uint64_t kStuckAmongAnsweredNs = 30 * kNsPerSecond;
constexpr Seconds kStuckLingers = 5;
constexpr Seconds kStorageTimeout = kMinute;

// A notice waits for the paging alert that may follow it.
constexpr Seconds kNoticeWaits = 5;

struct Part {
    Circumstances::Figure figure;
    const char* name;
    const char* words;
};

constexpr std::array kParts{Part{queue_ns, "queue", "in the client's queue"},
                            Part{network_ns, "network", "in the network"}, Part{server_ns, "server", "in the server"}};

// Calls queue behind slow ones, so the queue is the cause only if the round trip does not explain the rise.
const Part* part_to_blame(const WatchedSeries& series) {
    const auto& usual = series.usual();
    const auto& lately = series.lately();
    const double round_trip = (lately[network_ns] + lately[server_ns]) / (usual[network_ns] + usual[server_ns]);
    if (std::isnan(round_trip)) {
        return nullptr;
    }
    if (round_trip * round_trip < series.ratio(latency_ns)) {
        return kParts.data();
    }
    return &kParts[lately[network_ns] - usual[network_ns] > lately[server_ns] - usual[server_ns] ? 1 : 2];
}

double throughput_ratio(const WatchedSeries& series) {
    return std::fmax(series.ratio(ops),
                     series.usual()[bytes] > 0 || series.lately()[bytes] > 0 ? series.ratio(bytes) : 0);
}

Circumstances circumstances_of(const Rows& rows, std::size_t row) {
    const auto value = [&](std::size_t measure) { return static_cast<double>(rows.value(row, measure)); };
    const bool of_requests = &rows.dataset() == &io::requests();
    Circumstances with;
    if (const double split = of_requests ? value(io::split_ops) : value(rpc::split_calls); split > 0) {
        with[queue_ns] = (of_requests ? value(io::queue_ns) : value(rpc::queue_ns)) / split;
        with[network_ns] = (of_requests ? value(io::network_ns) : value(rpc::network_ns)) / split;
        with[server_ns] = (of_requests ? value(io::server_ns) : value(rpc::server_ns)) / split;
    }
    with[ops] = of_requests ? value(io::ops) : value(rpc::split_calls);
    with[bytes] = of_requests ? value(io::bytes) : value(rpc::sent_bytes) + value(rpc::received_bytes);
    with[busy_ns] =
        of_requests ? value(io::total_ns) : value(rpc::queue_ns) + value(rpc::network_ns) + value(rpc::server_ns);
    with[latency_ns] = with[busy_ns] / with[ops];
    return with;
}

bool is_sample(const Circumstances& with) {
    return with[ops] >= kEnoughRequests || (with[ops] > 0 && with[busy_ns] >= kMostOfASecondNs);
}

class StorageSecond {
public:
    StorageSecond(Round& round, const std::string& host, Seconds time) : round_(round), host_(host), time_(time) {}

    // `requests` has the keys server, tenant and op; `calls` has server and program.
    void judge(const Rows& requests, const Rows& calls) {
        const auto by_tenant = regroup(requests, {"server", "tenant"}, {});
        judge_stuck(by_tenant);
        for (std::size_t row = 0; row < requests.size(); ++row) {
            judge_latency(requests, row);
        }
        for (std::size_t row = 0; row < by_tenant.size(); ++row) {
            judge_iops(by_tenant, row);
        }
        for (std::size_t row = 0; row < calls.size(); ++row) {
            judge_parts(calls, row);
        }
        round_.alerts.close_lapsed(kStorageKeys, time_);
    }

private:
    // One series, and what to call it.
    struct Suspect {
        std::string server;
        std::string tenant;  // Empty for a server's calls.
        std::string name;
        std::string label;  // "read latency of acme on 10.0.0.9".
        WatchedSeries* series = nullptr;

        std::string key(std::string_view what = {}) const {
            return fmt::format("{}{}\n{}", kStorageKeys, server, what);
        }
    };

    Suspect suspect(std::string_view server, std::string_view tenant, std::string_view what,
                    const BaselineRule& rule) const {
        Suspect made{std::string(server), std::string(tenant), fmt::format("{}\n{}\n{}", server, tenant, what),
                     tenant.empty() ? fmt::format("{} calls to {}", what, server)
                                    : fmt::format("{} of {} on {}", what, tenant, server)};
        made.series = round_.baselines.series(std::string(kStorageKeys) + made.name, rule);
        return made;
    }

    Query command(const std::string& server, const std::string& tenant, Seconds since) const {
        return {.command = tenant.empty() ? "rpc" : "why",
                .subject = tenant,
                .range = {since, time_ + 1},
                .where = {{"host", host_}, {"server", server}}};
    }

    void add_place(Finding& finding, const std::string& server, const std::string& tenant) const {
        finding.concerns("host", host_);
        finding.concerns("server", server);
        finding.concerns("tenant", tenant);
    }

    Finding& open_shift(const Suspect& of, std::string_view severity, const char* kind, const Shift& shift) {
        const auto& usual = of.series->usual();
        const auto& lately = of.series->lately();
        const bool of_iops = std::string_view(kind) == "iops";
        const auto shown = [&](double value) { return of_iops ? format_count(value) : format_duration_ns(value); };
        Evidence evidence{{"text", fmt::format("The {} {} from {} to {}.", of.label, shift.rise ? "rose" : "fell",
                                               shown(shift.usual), shown(shift.level))},
                          {"cause", nullptr},
                          {"usual_ms", rounded(usual[latency_ns] / 1e6)},
                          {"mean_ms", rounded(lately[latency_ns] / 1e6)},
                          {"usual_iops", rounded(usual[ops])},
                          {"iops", rounded(lately[ops])}};
        const Part* blamed = part_to_blame(*of.series);
        if (blamed != nullptr) {
            evidence["cause"] = blamed->name;
            for (const auto& part : kParts) {
                evidence["parts"][part.name] = {{"usual_ms", rounded(usual[part.figure] / 1e6)},
                                                {"mean_ms", rounded(lately[part.figure] / 1e6)}};
            }
        }
        evidence["command"] = command_line(command(of.server, of.tenant, shift.started_at));

        Finding finding{.key = of.key(severity),
                        .kind = kind,
                        .severity = std::string(severity),
                        .started_at = shift.started_at,
                        .detected_at = time_,
                        .evidence = evidence_text(evidence)};
        if (blamed != nullptr) {
            finding.concerns("cause", blamed->name);
            add_sentence(finding, fmt::format("The cause is {}: {} per request, up from {}.", blamed->words,
                                              format_duration_ns(lately[blamed->figure]),
                                              format_duration_ns(usual[blamed->figure])));
        }
        add_neighbours(finding, round_.history, round_.config, of.server, {shift.started_at, time_ + 1});
        return round_.alerts.open(std::move(finding));
    }

    // With an empty severity, the series speaks for no finding.
    void report(const Suspect& of, const std::optional<Shift>& shift, std::string_view severity, const char* kind) {
        for (const auto other : {kPage, kNotice}) {
            if (other != severity) {
                round_.alerts.release(of.key(other), of.name, shift ? shift->ended_at.value_or(time_) : time_);
            }
        }
        if (severity.empty() || !shift) {
            return;
        }
        Finding* finding = round_.alerts.find(of.key(severity));
        if (finding == nullptr) {
            const bool is_overshadowed = round_.alerts.find(of.key("stuck")) != nullptr ||
                                         (severity == kNotice && (round_.alerts.find(of.key(kPage)) != nullptr ||
                                                                  time_ < shift->detected_at + kNoticeWaits));
            // A shift that is ending must not begin a finding.
            if (is_overshadowed || !of.series->shifts().is_far_off()) {
                return;
            }
            finding = &open_shift(of, severity, kind, *shift);
        }
        add_place(*finding, of.server, of.tenant);
        AlertState::confirm(*finding, of.name, time_, kStorageTimeout);
    }

    // Latency that was paid for throughput, as with a deeper queue or larger requests, is the tenant's own choice.
    std::string_view severity_of_rise(const Suspect& of, double least_for_page, double least_for_notice) const {
        if (round_.alerts.has_source(of.key(kPage), of.name)) {
            return kPage;
        }
        const bool is_noticed = round_.alerts.has_source(of.key(kNotice), of.name);
        const double slower = of.series->ratio(latency_ns) / (is_noticed ? 2 : 1);
        if (slower >= least_for_page && !(throughput_ratio(*of.series) >= slower)) {
            return kPage;
        }
        return is_noticed || slower >= least_for_notice ? kNotice : std::string_view();
    }

    void judge_rise(const Suspect& of, const Observation& seen, double least_for_page, double least_for_notice) {
        const bool is_up = seen.shift && seen.shift->rise && !seen.shift->ended_at;
        if (seen.shift && seen.shift->became_usual) {
            for (const auto severity : {kPage, kNotice}) {
                if (const auto key = of.key(severity); round_.alerts.has_source(key, of.name)) {
                    add_remark(*round_.alerts.find(key), Remark::became_usual);
                }
            }
        }
        report(of, seen.shift, is_up ? severity_of_rise(of, least_for_page, least_for_notice) : "", "latency");
    }

    void note(const Suspect& of, const Observation& seen, std::string (*shown)(double)) {
        if (!seen.novelty || round_.alerts.find(of.key(kPage)) != nullptr) {
            return;
        }
        const auto sentence =
            fmt::format("The {} had {} not seen before: {} over a minute, against a mean of {}.", of.label,
                        novelty_words(seen.novelty->of), shown(seen.novelty->value), shown(seen.novelty->usual));
        add_place(
            note_novelty(round_, of.key(), seen, time_, sentence, command(of.server, of.tenant, seen.novel_since)),
            of.server, of.tenant);
    }

    void judge_latency(const Rows& rows, std::size_t row) {
        const auto with = circumstances_of(rows, row);
        if (!is_sample(with)) {
            return;
        }
        const auto of =
            suspect(rows.key(row, 0), rows.key(row, 1), fmt::format("{} latency", rows.key(row, 2)), kLatencyRule);
        if (of.series != nullptr) {
            const auto seen = of.series->add(time_, with[latency_ns], with);
            judge_rise(of, seen, 0, 0);
            if (is_notable(seen, true)) {
                note(of, seen, format_duration_ns);
            }
        }
    }

    // A part may be many times its usual size and still be little of the whole.
    void judge_parts(const Rows& rows, std::size_t row) {
        constexpr double kLeastForPage = 2;
        constexpr double kLeastForNotice = 1.3;
        const auto with = circumstances_of(rows, row);
        if (!is_sample(with)) {
            return;
        }
        std::vector<Suspect> parts;
        parts.reserve(kParts.size());
        for (const auto& part : kParts) {
            parts.push_back(
                suspect(rows.key(row, 0), {}, fmt::format("{} time of {}", part.name, rows.key(row, 1)), kLatencyRule));
        }
        const bool any_unsettled = std::ranges::any_of(
            parts, [](const Suspect& of) { return of.series != nullptr && of.series->shifts().is_unsettled(); });
        for (std::size_t i = 0; i < parts.size(); ++i) {
            if (const auto& of = parts[i]; of.series != nullptr) {
                const auto seen = of.series->add(time_, with[kParts[i].figure], with, any_unsettled);
                judge_rise(of, seen, kLeastForPage, kLeastForNotice);
                if (is_notable(seen, true) && seen.novelty->value > of.series->usual()[latency_ns]) {
                    note(of, seen, format_duration_ns);
                }
            }
        }
    }

    // Fewer IOps are trouble only for a tenant that waits as much as ever, and gets fewer bytes too.
    void judge_iops(const Rows& rows, std::size_t row) {
        const auto with = circumstances_of(rows, row);
        if (!is_sample(with)) {
            return;
        }
        const auto of = suspect(rows.key(row, 0), rows.key(row, 1), "IOps", kIopsRule);
        if (of.series == nullptr) {
            return;
        }
        const auto seen = of.series->add(time_, with[ops], with);
        const bool lasts = seen.shift && !seen.shift->ended_at;
        const bool is_starved = lasts && !seen.shift->rise && of.series->ratio(latency_ns) > 1.5 &&
                                of.series->ratio(busy_ns) > 0.7 && of.series->ratio(bytes) < 0.6;
        // While it recovers, the shift lasts for a few more samples.
        const bool recovers =
            lasts && round_.alerts.has_source(of.key(kPage), of.name) && !of.series->shifts().is_far_off();
        report(of, seen.shift, is_starved || recovers ? kPage : "", "iops");
        if (lasts && !is_starved && !recovers) {
            of.series->accept();
        }
        if (is_notable(seen, false)) {
            note(of, seen, format_count);
        }
    }

    Finding& open_stuck(const std::string& key, const std::string& server, const std::string& tenant,
                        std::uint64_t oldest_ns, std::uint64_t waiting) {
        const Seconds since = time_ + 1 - static_cast<Seconds>(oldest_ns / kNsPerSecond);
        StateTally tally;
        tally.add(
            round_.history
                .scan(
                    {&io::connections(), {time_ - 2, time_ + 1}, {"state", "reason", "method"}, {{"server", {server}}}})
                .rows());
        const auto state = tally.state();
        const auto reason = tally.reason_for(state);
        const char* cause = state == rpc::kServerSlow      ? "server"
                            : state == rpc::kClientQueue   ? "queue"
                            : state == rpc::kUnreachable   ? "unreachable"
                            : state.starts_with("network") ? "network"
                                                           : "";
        const auto text =
            fmt::format("Requests to {} are stuck: the oldest has waited {}{}.", server,
                        format_duration_ns(static_cast<double>(oldest_ns)), reason.empty() ? "" : "; " + reason);
        Finding finding{.key = key,
                        .kind = "stuck",
                        .severity = std::string(kPage),
                        .started_at = since,
                        .detected_at = time_,
                        .evidence = evidence_text({{"text", text},
                                                   {"cause", *cause == '\0' ? Evidence() : Evidence(cause)},
                                                   {"waiting", waiting},
                                                   {"oldest_ms", rounded(static_cast<double>(oldest_ns) / 1e6)},
                                                   {"command", command_line(command(server, tenant, since))}})};
        finding.concerns("cause", cause);
        return round_.alerts.open(std::move(finding));
    }

    void judge_stuck(const Rows& by_tenant) {
        const auto by_server = regroup(by_tenant, {"server"}, {});
        for (std::size_t row = 0; row < by_server.size(); ++row) {
            const std::string server(by_server.key(row, 0));
            const auto key = Suspect{server}.key("stuck");
            const auto oldest_ns = by_server.value(row, io::oldest_ns);
            Finding* finding = round_.alerts.find(key);
            const bool answers = by_server.value(row, io::ops) > 0;
            if (oldest_ns < (answers && finding == nullptr ? kStuckAmongAnsweredNs : kStuckNs)) {
                round_.alerts.release(key, server, time_, kStuckLingers);
                continue;
            }
            for (std::size_t at = 0; at < by_tenant.size(); ++at) {
                if (by_tenant.key(at, 0) == server && by_tenant.value(at, io::oldest_ns) >= kStuckNs) {
                    const std::string tenant(by_tenant.key(at, 1));
                    if (finding == nullptr) {
                        finding = &open_stuck(key, server, tenant, oldest_ns, by_server.value(row, io::in_flight));
                    }
                    add_place(*finding, server, tenant);
                    AlertState::confirm(*finding, server, time_, kStorageTimeout);
                }
            }
        }
    }

    Round& round_;
    const std::string& host_;
    Seconds time_;
};

void watch_storage(Round& round) {
    const auto& host = round.duties.own_host;
    if (host.empty()) {
        return;
    }
    Seconds& reached = round.progress.of("storage", round.now - Round::kLongestCatchUp, round.now);
    const auto coverage = round.history.coverage({reached, round.now + 1});
    TimeRange range{reached, reached};
    bool is_watched = false;
    for (const auto& interval : coverage) {
        if (interval.source == io::connection_source() || interval.source == io::source()) {
            range.until = std::clamp(interval.range.until, range.until, round.now);
            is_watched = is_watched || (interval.problem.empty() && interval.range.until > reached);
        }
    }
    if (!is_watched || range.length() <= 0) {
        reached = range.until;
        return;
    }
    auto requests = select(round.history, {.dataset = &io::requests(),
                                           .range = range,
                                           .step = 1,
                                           .by = {"server", "tenant", "op"},
                                           .where = {{"server", "(*", true}},
                                           .derived = {tenant_field(round.config)}});
    auto calls = select(round.history, {.dataset = &io::connections(),
                                        .range = range,
                                        .step = 1,
                                        .by = {"server", "program"},
                                        .where = {{"server", "(*", true}}});
    for (; reached < range.until; ++reached) {
        const auto rows_of = [&](Scanned& scanned, const Dataset& dataset, std::string_view source) -> const Rows& {
            if (scanned.step != 1 || watched_seconds(coverage, source, {reached, reached + 1}) == 0) {
                scanned.steps.erase(reached);
            }
            return scanned.steps.try_emplace(reached, dataset, scanned.keys).first->second;
        };
        StorageSecond(round, host, reached)
            .judge(rows_of(requests, io::requests(), io::source()),
                   rows_of(calls, io::connections(), io::connection_source()));
    }
}

void add_other_clients(Round& round, Finding& finding, const Finding& report, const std::string& host) {
    // The agent could not see the server's other clients.
    if (const auto server = report.only("server"); (report.kind == "latency" || report.kind == "iops") &&
                                                   !server.empty() && report.only("cause") != "queue" &&
                                                   report.detected_at - report.started_at < kHour) {
        add_neighbours(finding, round.history, round.config, server,
                       {report.started_at, std::max(report.started_at, report.detected_at) + 1},
                       {{"host", host, true}});
    }
}

}  // namespace

Rule storage_rule() {
    return {watch_storage, add_other_clients};
}

}  // namespace inquest
