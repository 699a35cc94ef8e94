#include "io/query/neighbours.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "alerting/rises.h"
#include "base/units.h"
#include "core/health_data.h"
#include "core/own_host.h"
#include "io/model/volumes.h"
#include "io/query/storage.h"

namespace inquest::io {
namespace {

// In requests. Moving this many bytes is taken to cost a server as much as one more request.
double cost_of(double requests, double moved_bytes) {
    constexpr double kBytesOfARequest = 8192;
    return requests + moved_bytes / kBytesOfARequest;
}

Rows costliest_first(const Rows& rows, std::size_t limit) {
    std::vector<std::size_t> order(rows.size());
    std::iota(order.begin(), order.end(), 0);
    const auto keys_of = [&](std::size_t row) {
        std::vector<std::string_view> texts(rows.keys().size());
        std::ranges::transform(rows.keys(), texts.begin(), [&](const std::string& key) { return rows.key(row, key); });
        return texts;
    };
    const auto cost = [&](std::size_t row) {
        return cost_of(static_cast<double>(rows.value(row, ops)), static_cast<double>(rows.value(row, bytes)));
    };
    std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
        return cost(a) != cost(b) ? cost(a) > cost(b) : keys_of(a) < keys_of(b);
    });
    Rows ranked(rows.dataset(), rows.keys());
    const std::vector<std::string_view> other(rows.keys().size(), kOther);
    for (const auto row : order) {
        ranked.add(ranked.row(limit == 0 || ranked.size() < limit ? keys_of(row) : other), rows, row);
    }
    return ranked;
}

struct ServerUse {
    std::map<std::string, Seconds> watched;  // By host.
    Rates ops;                               // By tenant and host.
    Rates bytes;
    Rates cost;
};

ServerUse use_of_server(const History& history, const Config& config, const std::string& server, TimeRange range,
                        std::vector<Condition> where) {
    where.push_back(sharing(server));
    range = history.scan({&aliases::dataset(), range}).range;
    const auto rows = requests_with_others(history, config, {.range = range, .by = {"tenant", "host"}, .where = where});
    std::map<std::string, std::vector<Coverage>> coverage;
    for (const auto& interval : storage_coverage(history, range, {})) {
        coverage[interval.host].push_back(interval);
        if (history.limit() != nullptr) {
            coverage[std::string(kOthers)].push_back(interval);
        }
    }
    ServerUse use;
    for (const auto& [host, intervals] : coverage) {
        use.watched[host] = watched_seconds(intervals, kAnyProtocol, range);
    }
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const NamePair who(rows.key(row, 0), rows.key(row, 1));
        if (const auto seconds = static_cast<double>(use.watched[who.second]); seconds > 0) {
            use.ops[who] = static_cast<double>(rows.value(row, ops)) / seconds;
            use.bytes[who] = static_cast<double>(rows.value(row, bytes)) / seconds;
            use.cost[who] = cost_of(use.ops[who], use.bytes[who]);
        }
    }
    return use;
}

}  // namespace

// All mounts of a server on one host share its connections, as a rule.
Table neighbours_of(const QueryInput& input, const Place& place, TimeRange range) {
    const auto by = input.query.by.empty() ? std::vector<std::string>{"host", "tenant"} : input.query.by;
    std::vector where{sharing(place.server)};
    if (is_on_own_host(place.server)) {
        where.push_back({"host", place.host});
    }
    const auto rows =
        costliest_first(requests_with_others(input.history, input.config, {.range = range, .by = by, .where = where}),
                        input.query.limit);
    const auto share_of = [&](std::size_t row, Value measure, std::uint64_t all) {
        return all > 0 ? Cell(static_cast<double>(rows.value(row, measure)) / static_cast<double>(all)) : Cell{};
    };
    const char* shared_on_host = is_local_disk(place.server) ? "device"
                                 : place.protocol == kNfs    ? "connection"
                                                             : "server";
    const auto all_ops = rows.total(ops);
    const auto all_bytes = rows.total(bytes);
    using enum Column::Kind;
    const auto mean = mean_ms_column("mean_ms", total_ns, ops);
    Table table;
    std::ranges::transform(by, std::back_inserter(table.columns), key_column);
    table.columns.insert(table.columns.end(), {{"shares"},
                                               {"ops", count},
                                               {"ops_share", share},
                                               {"bytes", Column::Kind::bytes},
                                               {"bytes_share", share},
                                               mean.column});
    for (std::size_t row = 0; row < rows.size(); ++row) {
        auto& cells = table.rows.emplace_back();
        for (std::size_t column = 0; column < by.size(); ++column) {
            cells.push_back(key_cell(table.columns[column], rows.key(row, column)));
        }
        const bool is_known = rows.has_key(kHostKey) && !rows.key(row, kHostKey).starts_with('(');
        cells.insert(cells.end(),
                     {is_known ? Cell(rows.key(row, kHostKey) == place.host ? shared_on_host : "server") : Cell{},
                      static_cast<std::int64_t>(rows.value(row, ops)), share_of(row, ops, all_ops),
                      static_cast<std::int64_t>(rows.value(row, io::bytes)), share_of(row, io::bytes, all_bytes),
                      mean.cell(rows, row, range)});
    }
    return table;
}

std::string LoadRise::figures() const {
    return fmt::format("{} to {} IOps, {} to {}", format_count(std::round(before_iops)), format_count(std::round(iops)),
                       format_bits_per_second(std::round(before_bits_per_second)),
                       format_bits_per_second(std::round(bits_per_second)));
}

std::vector<LoadRise> load_rises(const History& history, const Config& config, const std::string& server,
                                 TimeRange during, const std::vector<Condition>& hosts) {
    constexpr Seconds kOnset = 15;
    auto before = use_of_server(history, config, server, just_before(during), hosts);
    auto after =
        use_of_server(history, config, server, {during.since, std::min(during.until, during.since + kOnset)}, hosts);
    // A host that nobody watched before may have been as busy then.
    std::erase_if(after.cost, [&](const auto& entry) { return before.watched[entry.first.second] == 0; });
    std::vector<LoadRise> rises;
    for (const auto& rise : rises_between(before.cost, after.cost)) {
        constexpr double kLeastRise = 10;  // No server feels less.
        if (const auto& who = rise.who; rise.during - rise.before >= kLeastRise) {
            rises.push_back(
                {who.first, who.second, before.ops[who], after.ops[who], 8 * before.bytes[who], 8 * after.bytes[who]});
        }
    }
    return rises;
}

std::vector<Condition> hosts_that_may_cause(const Place& place, std::string_view state) {
    const bool is_local = state == rpc::kClientQueue || is_on_own_host(place.server);
    return is_local ? std::vector<Condition>{{"host", place.host}} : std::vector<Condition>{};
}

bool may_come_from_load(std::string_view state) {
    return state == rpc::kServerSlow || state == rpc::kDeviceSlow || state == rpc::kClientQueue ||
           state == rpc::kNetworkSaturated || state == rpc::kUncertain;
}

}  // namespace inquest::io
