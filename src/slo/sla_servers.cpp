#include <algorithm>

#include <fmt/core.h>
#include <cmath>

#include "core/own_host.h"
#include "io/model/errors.h"
#include "io/query/storage.h"
#include "io/query/view.h"
#include "slo/settings.h"
#include "slo/sla.h"

namespace inquest {
namespace {

constexpr Seconds kStepsOfLoad = 60;
constexpr std::uint64_t kLeastOpsInStep = 20;

struct ServerLoad {
    std::string name;
    std::uint64_t ops = 0;
    std::uint64_t bytes = 0;
    std::uint64_t total_ns = 0;
    std::uint64_t oldest_ns = 0;
    double peak_iops = 0;
    Histogram latencies;
    std::uint64_t failed = 0;
    bool is_failing = false;  // In its latest step.
    std::vector<double> step_means_ns;
    std::vector<double> step_iops;
    std::map<std::string, Histogram, std::less<>> tenants;
    std::optional<double> queueing_headroom;
    std::optional<double> sla_headroom;

    double mean_ns() const {
        return static_cast<double>(total_ns) / static_cast<double>(std::max<std::uint64_t>(ops, 1));
    }

    std::optional<double> headroom() const {
        return queueing_headroom && sla_headroom ? std::min(queueing_headroom, sla_headroom)
               : sla_headroom                    ? sla_headroom
                                                 : queueing_headroom;
    }
};

// A queue that is busy for a share u of the time answers in 1 / (1 - u) of its unloaded time. A steady latency shows
// room only if the load moved meanwhile, since a server at its limit is steady too.
std::optional<double> headroom_by_queueing(ServerLoad& server, double backstop_ns) {
    constexpr double kSteady = 0.7;
    if (server.oldest_ns >= 10 * kNsPerSecond || 100 * server.failed > server.ops || server.is_failing) {
        return 0;
    }
    auto& means = server.step_means_ns;
    if (means.size() < 3) {
        return std::nullopt;
    }
    std::ranges::sort(means);
    std::ranges::sort(server.step_iops);
    const auto tenth = means.size() / 10;
    const double room = std::min(1.0, means[tenth] / server.mean_ns());
    const bool has_load_moved = server.step_iops[means.size() - 1 - tenth] >= 2 * server.step_iops[tenth];
    return room < kSteady / 2 || (means[tenth] < backstop_ns && (room < kSteady || has_load_moved))
               ? std::optional(room)
               : std::nullopt;
}

// Without evidence, a server that answers quickly stands below one with proven room, and a slow one last.
double standing_of(const ServerLoad& server, double backstop_ns) {
    constexpr double kOfQuickServer = 0.7;
    const double by_queueing = server.queueing_headroom.value_or(server.mean_ns() < backstop_ns ? kOfQuickServer : 0);
    return std::min(by_queueing, server.sla_headroom.value_or(1));
}

// How far the tenant that is nearest to its latency objective is from it.
std::optional<double> headroom_by_slas(const ServerLoad& server, const std::vector<SlaConfig>& slas) {
    std::optional<double> least;
    for (const auto& sla : slas) {
        auto match = sla.match;
        std::erase_if(match.fields,
                      [](const Match::Field& field) { return field.name != "tenant" && field.name != "server"; });
        // Its objective is for only some of the requests.
        if (sla.max_size || std::ranges::count(sla.match.fields, "op", &Match::Field::name) > 0) {
            continue;
        }
        for (const auto& tenant : server.tenants) {
            if (!match.accepts(
                    [&](const std::string& field) { return field == "tenant" ? tenant.first : server.name; })) {
                continue;
            }
            for (const auto& objective : sla.latencies) {
                if (const auto latency = tenant.second.quantile_ns(objective.quantile)) {
                    const double room = std::max(0.0, 1 - *latency / static_cast<double>(objective.limit_ns));
                    least = std::min(least.value_or(room), room);
                }
            }
        }
    }
    return least;
}

Cell known(std::optional<double> value, double factor = 1) {
    return value ? Cell(*value * factor) : Cell{};
}

}  // namespace

Table rank_servers(const QueryInput& input) {
    const Query& query = input.query;
    const DerivedField place{"place", {"host", "server"}, [](const Rows& rows, std::size_t row) {
                                 const auto server = rows.key(row, "server");
                                 return is_local_disk(server) ? fmt::format("{}:{}", rows.key(row, kHostKey), server)
                                                              : std::string(server);
                             }};
    Selection selection{.range = query.range, .by = {"place", "tenant"}, .where = query.where, .derived = {place}};
    selection.where.push_back({"error", std::string(io::kLockError), true});
    const auto coverage = storage_coverage(input.history, query.range, query.where);
    const Seconds rough_step =
        std::max<Seconds>(1, watched_seconds(coverage, kAnyProtocol, query.range) / kStepsOfLoad);
    selection.step = round_up(rough_step, rough_step > kHour / 2 ? kHour : rough_step > kMinute / 2 ? kMinute : 1);
    const auto scanned = select_requests(input.history, input.config, selection);

    std::map<std::string, ServerLoad, std::less<>> servers;
    for (const auto& [start, rows] : scanned.steps) {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            servers[std::string(rows.key(row, 0))].tenants[std::string(rows.key(row, 1))].merge(rows.histogram(row));
        }
        const TimeRange step{std::max(start, scanned.range.since), std::min(start + scanned.step, scanned.range.until)};
        const auto seconds = static_cast<double>(std::max<Seconds>(1, watched_seconds(coverage, kAnyProtocol, step)));
        const auto sums = regroup(rows, {"place"}, {});
        for (std::size_t row = 0; row < sums.size(); ++row) {
            auto& server = servers[std::string(sums.key(row, 0))];
            const auto ops = sums.value(row, io::ops);
            server.ops += ops;
            server.failed += sums.value(row, io::failed);
            server.is_failing = 100 * sums.value(row, io::failed) > ops;
            server.bytes += sums.value(row, io::bytes);
            server.total_ns += sums.value(row, io::total_ns);
            server.oldest_ns = std::max(server.oldest_ns, sums.value(row, io::oldest_ns));
            server.latencies.merge(sums.histogram(row));
            server.peak_iops = std::max(server.peak_iops, static_cast<double>(ops) / seconds);
            if (ops >= kLeastOpsInStep && sums.value(row, io::total_ns) > 0) {
                server.step_means_ns.push_back(static_cast<double>(sums.value(row, io::total_ns)) / ops);
                server.step_iops.push_back(static_cast<double>(ops) / seconds);
            }
        }
    }

    std::vector<const ServerLoad*> ranking;
    for (auto& [name, server] : servers) {
        server.name = name;
        server.queueing_headroom = headroom_by_queueing(server, io::backstop_ns(input.config));
        server.sla_headroom = headroom_by_slas(server, input.config.get<Slas>());
        if (!name.empty() && name.front() != '(') {
            ranking.push_back(&server);
        }
    }
    // Headroom is an estimate: within a tenth, the clearly quicker one comes first, and then the less busy one.
    std::ranges::stable_sort(ranking, [&](const ServerLoad* a, const ServerLoad* b) {
        const auto order = [&](const ServerLoad* s) {
            return std::tuple(-std::round(10 * standing_of(*s, io::backstop_ns(input.config))),
                              std::round(std::log2(1 + s->mean_ns())), s->total_ns);
        };
        return order(a) < order(b);
    });

    using enum Column::Kind;
    Table table{.title = "Servers, the one with most room first. Headroom is an estimate from what clients saw.",
                .range = scanned.range,
                .columns = {{"rank", count},
                            {"server"},
                            {"headroom", share},
                            {"iops", count},
                            {"peak_iops", count},
                            {"bits_per_second", bits_per_second},
                            {"mean_ms", milliseconds},
                            {"p99_ms", milliseconds},
                            {"tenants", count},
                            {"queueing_headroom", share, true},
                            {"sla_headroom", share, true}}};
    const auto watched =
        static_cast<double>(std::max<Seconds>(1, watched_seconds(coverage, kAnyProtocol, table.range)));
    for (const auto* server : ranking) {
        if (query.limit > 0 && table.rows.size() == query.limit) {
            table.notes.emplace_back("servers with less room are left out; --limit 0 lists all");
            break;
        }
        const auto ops = static_cast<double>(server->ops);
        table.rows.push_back({std::ssize(table.rows) + 1, server->name, known(server->headroom()), ops / watched,
                              server->peak_iops, static_cast<double>(server->bytes) * 8 / watched,
                              ops > 0 ? Cell(static_cast<double>(server->total_ns) / ops / 1e6) : Cell{},
                              known(server->latencies.quantile_ns(0.99), 1e-6),
                              static_cast<std::int64_t>(server->tenants.size()), known(server->queueing_headroom),
                              known(server->sla_headroom)});
    }
    if (std::ranges::any_of(ranking, [](const ServerLoad* server) { return !server->headroom(); })) {
        table.notes.emplace_back(
            "headroom is unknown where neither load nor latency moved; a longer range may show it");
    }
    note_unmatched_requests(table, input, !servers.empty());
    add_storage_caveats(table, input);
    return table;
}

}  // namespace inquest
