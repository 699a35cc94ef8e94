#include <algorithm>
#include <cmath>

#include "io/query/protocols.h"
#include "io/query/storage.h"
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
    std::vector<double> step_means_ns;
    std::map<std::string, Histogram, std::less<>> tenants;
    std::optional<double> queueing_headroom;
    std::optional<double> sla_headroom;

    std::optional<double> headroom() const {
        return queueing_headroom && sla_headroom ? std::min(queueing_headroom, sla_headroom)
               : sla_headroom                    ? sla_headroom
                                                 : queueing_headroom;
    }
};

// A queue that is busy for a share u of the time answers in 1 / (1 - u) of its unloaded time.
std::optional<double> headroom_by_queueing(ServerLoad& server) {
    if (server.oldest_ns >= 10 * kNsPerSecond) {
        return 0;
    }
    auto& means = server.step_means_ns;
    if (means.size() < 3) {
        return std::nullopt;
    }
    std::sort(means.begin(), means.end());
    return std::min(1.0,
                    means[means.size() / 10] * static_cast<double>(server.ops) / static_cast<double>(server.total_ns));
}

// How far the tenant that is nearest to its latency objective is from it.
std::optional<double> headroom_by_slas(const ServerLoad& server, const std::vector<SlaConfig>& slas) {
    std::optional<double> least;
    for (const auto& sla : slas) {
        auto match = sla.match;
        std::erase_if(match.fields, [](const Match::Field& field) { return field.name == "mount"; });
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
    Selection selection{.dataset = &io::requests(),
                        .range = query.range,
                        .by = {"server", "tenant"},
                        .where = query.where,
                        .derived = {tenant_field(input.config)}};
    const auto coverage = storage_coverage(input.history, query.range, query.where);
    const Seconds rough_step =
        std::max<Seconds>(1, watched_seconds(coverage, io::source(), query.range) / kStepsOfLoad);
    selection.step = round_up(rough_step, rough_step > kHour / 2 ? kHour : rough_step > kMinute / 2 ? kMinute : 1);
    const auto scanned = select(input.history, selection);

    std::map<std::string, ServerLoad, std::less<>> servers;
    for (const auto& [start, rows] : scanned.steps) {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            servers[std::string(rows.key(row, 0))].tenants[std::string(rows.key(row, 1))].merge(rows.histogram(row));
        }
        const TimeRange step{std::max(start, scanned.range.since), std::min(start + scanned.step, scanned.range.until)};
        const auto seconds = static_cast<double>(std::max<Seconds>(1, watched_seconds(coverage, io::source(), step)));
        const auto sums = regroup(rows, {"server"}, {});
        for (std::size_t row = 0; row < sums.size(); ++row) {
            auto& server = servers[std::string(sums.key(row, 0))];
            const auto ops = sums.value(row, io::ops);
            server.ops += ops;
            server.bytes += sums.value(row, io::bytes);
            server.total_ns += sums.value(row, io::total_ns);
            server.oldest_ns = std::max(server.oldest_ns, sums.value(row, io::oldest_ns));
            server.latencies.merge(sums.histogram(row));
            server.peak_iops = std::max(server.peak_iops, static_cast<double>(ops) / seconds);
            if (ops >= kLeastOpsInStep && sums.value(row, io::total_ns) > 0) {
                server.step_means_ns.push_back(static_cast<double>(sums.value(row, io::total_ns)) / ops);
            }
        }
    }

    std::vector<const ServerLoad*> ranking;
    for (auto& [name, server] : servers) {
        server.name = name;
        server.queueing_headroom = headroom_by_queueing(server);
        server.sla_headroom = headroom_by_slas(server, input.config.get<Slas>());
        if (!name.empty() && name.front() != '(') {
            ranking.push_back(&server);
        }
    }
    // Headroom is an estimate: within a tenth, the lighter load decides.
    std::stable_sort(ranking.begin(), ranking.end(), [](const ServerLoad* a, const ServerLoad* b) {
        const auto order = [](const ServerLoad* s) {
            return std::pair(-std::round(10 * s->headroom().value_or(-1)), s->ops);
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
        static_cast<double>(std::max<Seconds>(1, watched_seconds(coverage, io::source(), table.range)));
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
    note_unmatched_requests(table, input, !servers.empty());
    add_caveats(table, input, io::source());
    return table;
}

}  // namespace inquest
