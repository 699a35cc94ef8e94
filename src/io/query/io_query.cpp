#include <algorithm>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "core/unmatched.h"
#include "io/query/storage.h"
#include "io/query/view.h"
#include "teams/owner_fields.h"

namespace inquest {
namespace {

constexpr double kNsPerMs = 1e6;

MeasureColumn percentile_column(std::string name, double quantile) {
    return {{std::move(name), Column::Kind::milliseconds}, [quantile](const Rows& rows, std::size_t row, TimeRange) {
                const auto ns = rows.histogram(row).quantile_ns(quantile);
                return ns ? Cell(*ns / kNsPerMs) : Cell{};
            }};
}

// Seconds that nobody watched are unknown, not idle, so they do not lower a rate.
MeasureColumn per_second_column(Column column, std::size_t measure, const std::vector<Coverage>& coverage) {
    // A row of several hosts has the time in which any of them watched, under the empty name. So it is with protocols.
    std::map<std::string, std::vector<Coverage>> by_host{{"", coverage}};
    for (const auto& interval : coverage) {
        by_host[interval.host].push_back(interval);
    }
    return {std::move(column),
            [measure, by_host = std::move(by_host), known = std::tuple<std::string, std::string, TimeRange>{},
             seconds = Seconds{}](const Rows& rows, std::size_t row, TimeRange interval) mutable {
                std::string host(rows.has_key(kHostKey) ? rows.key(row, kHostKey) : "");
                host = by_host.contains(host) ? host : "";
                const auto protocol = rows.has_key(io::kProtocolField) ? rows.key(row, io::kProtocolField) : kOther;
                const auto source = protocol == kOther ? std::string(kAnyProtocol) : io::source_of(protocol);
                if (const std::tuple wanted(host, source, interval); std::exchange(known, wanted) != wanted) {
                    seconds = watched_seconds(by_host.at(host), source, interval);
                }
                return seconds > 0 ? Cell(static_cast<double>(rows.value(row, measure)) / static_cast<double>(seconds))
                                   : Cell{};
            }};
}

// A local disk has no network or server, and a server no device.
MeasureColumn part_column(std::string name, io::Value part) {
    auto mean = mean_ms_column(std::move(name), part, io::split_ops);
    return {mean.column, [part, cell = mean.cell](const Rows& rows, std::size_t row, TimeRange range) {
                const bool is_of_disks = rows.value(row, io::device_ns) > 0;
                const bool applies =
                    part == io::device_ns
                        ? is_of_disks
                        : !is_of_disks || rows.value(row, io::network_ns) + rows.value(row, io::server_ns) > 0;
                return applies ? cell(rows, row, range) : Cell{};
            }};
}

// What `io` or `nfs` reads.
struct Scope {
    const Dataset& requests;
    const Dataset& slowest;

    bool has_all() const { return &requests == &io::requests(); }

    std::vector<std::string> own(std::vector<std::string> fields) const {
        std::erase_if(fields, [&](const std::string& field) { return !has_all() && field == io::kProtocolField; });
        return fields;
    }
};

bool any_stuck(const Scanned& scanned) {
    return std::any_of(scanned.steps.begin(), scanned.steps.end(), [](const auto& step) {
        for (std::size_t row = 0; row < step.second.size(); ++row) {
            if (step.second.value(row, io::oldest_ns) >= kNsPerSecond) {
                return true;
            }
        }
        return false;
    });
}

void note_unsplit(Table& table, const Scanned& scanned) {
    std::uint64_t ops = 0;
    std::uint64_t split_ops = 0;
    for (const auto& [start, rows] : scanned.steps) {
        ops += rows.total(io::ops);
        split_ops += rows.total(io::split_ops);
    }
    if (split_ops < ops - ops / 20) {
        table.notes.push_back(fmt::format(
            "queue, network and server are means of the {} of {} requests that could be split", split_ops, ops));
    }
}

void note_failures(Table& table, const Scanned& scanned) {
    std::uint64_t failed = 0;
    for (const auto& [start, rows] : scanned.steps) {
        failed += rows.total(io::failed);
    }
    if (failed > 0 && std::ranges::count(scanned.keys, "error") == 0) {
        table.notes.push_back(
            fmt::format("{} of the errors are failures of the storage; --by error names them", failed));
    }
}

Table sum_of_requests(const QueryInput& input, const Scope& scope) {
    const auto& dataset = scope.requests;
    auto selection = selection_for(input.query, dataset, scope.own({"tenant", "protocol", "file", "op"}));
    selection.by = with_clusters_apart(selection.by, input.history, selection.range);
    const auto scanned = select_requests(input.history, input.config, selection);
    auto watched = input.query.where;
    watched.push_back({std::string(io::kProtocolField), std::string(scope.has_all() ? kAnyProtocol : io::kNfs)});
    const auto coverage = storage_coverage(input.history, scanned.range, watched);
    const bool is_calm = !any_stuck(scanned);

    using enum Column::Kind;
    std::vector<MeasureColumn> measures{
        stored_measure(dataset, io::ops, count),
        stored_measure(dataset, io::bytes, bytes),
        stored_measure(dataset, io::errors, count),
        stored_measure(dataset, io::failed, count, true),
        per_second_column({"iops", count}, io::ops, coverage),
        mean_ms_column("mean_ms", io::total_ns, io::ops),
        percentile_column("p50_ms", 0.5),
        percentile_column("p99_ms", 0.99),
        mean_ms_column("queue_ms", io::queue_ns, io::split_ops),
        part_column("network_ms", io::network_ns),
        part_column("server_ms", io::server_ns),
        part_column("device_ms", io::device_ns),
        stored_measure(dataset, io::retransmits, count, true),
        per_second_column({"in_flight", count, is_calm}, io::in_flight, coverage),
        {{"stuck_ms", milliseconds, true},
         [](const Rows& rows, std::size_t row, TimeRange) {
             const auto oldest_ns = rows.value(row, io::oldest_ns);
             return oldest_ns >= kNsPerSecond ? Cell(static_cast<double>(oldest_ns) / kNsPerMs) : Cell{};
         }},
        {{"oldest_ms", milliseconds, is_calm}, [](const Rows& rows, std::size_t row, TimeRange) {
             return rows.value(row, io::in_flight) > 0
                        ? Cell(static_cast<double>(rows.value(row, io::oldest_ns)) / kNsPerMs)
                        : Cell{};
         }}};
    std::erase_if(measures,
                  [&](const MeasureColumn& each) { return !scope.has_all() && each.column.name == "device_ms"; });
    auto table = tabulate(scanned, input.query, measures);
    note_unsplit(table, scanned);
    note_failures(table, scanned);
    return table;
}

// Counts only buckets that lie wholly above the threshold, so the truth is no less.
std::uint64_t requests_slower_than(const QueryInput& input, const Scope& scope, std::uint64_t threshold_ns) {
    const auto all =
        select_requests(input.history, input.config,
                        {.dataset = &scope.requests, .range = input.query.range, .where = input.query.where})
            .rows();
    std::uint64_t count = 0;
    for (std::size_t row = 0; row < all.size(); ++row) {
        for (const auto& bucket : all.histogram(row).buckets()) {
            count += Histogram::lower_ns(bucket.index) >= threshold_ns ? bucket.count : 0;
        }
    }
    return count;
}

std::vector<Cell> slow_request_cells(const Rows& rows, std::size_t row, const std::vector<Column>& key_columns) {
    const auto text_cell = [](std::string_view text) { return text.empty() ? Cell{} : Cell(std::string(text)); };
    const auto ended_us = parse_number<std::int64_t>(rows.key(row, "ended")).value_or(0);
    std::vector<Cell> cells{ended_us / 1'000'000};
    for (const auto& column : key_columns) {
        const auto text = rows.key(row, column.name);
        const auto number = column.kind == Column::Kind::id ? parse_number<std::int64_t>(text) : std::nullopt;
        cells.push_back(number ? Cell(*number) : text_cell(text));
    }
    const auto requests = static_cast<double>(rows.value(row, slow_requests::requests));
    const double total_ms = static_cast<double>(rows.value(row, slow_requests::total_ns)) / requests / kNsPerMs;
    const double round_trip_ms =
        static_cast<double>(rows.value(row, slow_requests::round_trip_ns)) / requests / kNsPerMs;
    cells.insert(cells.end(), {total_ms, round_trip_ms > 0 ? Cell(total_ms - round_trip_ms) : Cell{},
                               round_trip_ms > 0 ? Cell(round_trip_ms) : Cell{},
                               static_cast<std::int64_t>(rows.value(row, slow_requests::bytes)),
                               text_cell(rows.key(row, "error")), ended_us});
    return cells;
}

Table single_slow_requests(const QueryInput& input, const Scope& scope, std::uint64_t threshold_ns) {
    const Query& query = input.query;
    if (query.every != 0) {
        throw bad_input("--slow lists single requests, so it cannot be a series", "leave out --every");
    }
    const auto fields = scope.own(request_fields());
    check_fields(query.by, query.where, fields);
    auto keys = fields;
    keys.emplace_back("ended");
    auto scanned = select_requests(input.history, input.config,
                                   {.dataset = &scope.slowest, .range = query.range, .by = keys, .where = query.where});
    const Rows& rows = scanned.rows();
    const auto latency_ns = [&](std::size_t row) {
        return rows.value(row, slow_requests::total_ns) /
               std::max<std::uint64_t>(1, rows.value(row, slow_requests::requests));
    };
    std::vector<std::size_t> slowest;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (rows.key(row, "ended") != kOther && latency_ns(row) >= threshold_ns) {
            slowest.push_back(row);
        }
    }
    std::sort(slowest.begin(), slowest.end(), [&](std::size_t a, std::size_t b) {
        return std::pair(latency_ns(a), rows.key(a, "ended")) > std::pair(latency_ns(b), rows.key(b, "ended"));
    });
    const auto kept = slowest.size();
    slowest.resize(query.limit == 0 ? kept : std::min(kept, query.limit));

    using enum Column::Kind;
    const auto shown =
        query.by.empty() ? std::vector<std::string>{"tenant", "program", "protocol", "file", "op"} : query.by;
    std::vector<Column> key_columns;
    for (const auto& field : fields) {
        if (field != "error") {
            key_columns.push_back({field, field == "uid" ? id : text, std::ranges::count(shown, field) == 0});
        }
    }
    Table table{.range = scanned.range, .columns = {{"time", time}}};
    table.columns.insert(table.columns.end(), key_columns.begin(), key_columns.end());
    table.columns.insert(table.columns.end(), {{"latency_ms", milliseconds},
                                               {"queue_ms", milliseconds},
                                               {"round_trip_ms", milliseconds},
                                               {"bytes", bytes},
                                               {"error", text},
                                               {"ended_unix_us", id, true}});
    for (const auto row : slowest) {
        table.rows.push_back(slow_request_cells(rows, row, key_columns));
    }
    const auto all = std::max<std::uint64_t>(kept, requests_slower_than(input, scope, threshold_ns));
    table.summary.push_back({{"slow_requests", count}, static_cast<std::int64_t>(all)});
    if (all > kept) {
        table.notes.push_back(
            fmt::format("{} of at least {} such requests were kept: an agent keeps the slowest of each "
                        "second, from its [nfs] slow setting on",
                        kept, all));
    }
    return table;
}

Table answer_requests(const QueryInput& input, const Scope& scope) {
    const auto slow = input.query.option("slow");
    const auto threshold_ns = parse_duration_ns(slow);
    if (input.query.options.contains("slow") && !threshold_ns) {
        throw bad_input(fmt::format("--slow: '{}' is not a duration", slow), "write it like 50ms");
    }
    auto table = threshold_ns ? single_slow_requests(input, scope, *threshold_ns) : sum_of_requests(input, scope);
    const Query& query = input.query;
    // That no request was slow is not the filter's doing.
    const Selection all{&scope.requests, query.range, 0, {}, query.where};
    const bool found = !table.rows.empty() || (threshold_ns && !query.where.empty() &&
                                               has_rows(select_requests(input.history, input.config, all)));
    note_unmatched_requests(table, input, found, scope.requests);
    if (!scope.has_all()) {
        check_owner_filters(table, input);
        add_caveats(table, input, io::kNfs);
        return table;
    }
    add_storage_caveats(table, input);
    if (!found && !threshold_ns) {
        table.title = "No such request is known. " + watched_in_words(input);
    }
    return table;
}

QueryKind requests_query(std::string name, std::string summary, const Scope& scope) {
    return {.name = std::move(name),
            .summary = std::move(summary),
            .fields = scope.own(request_fields()),
            .options = {{"slow", "DURATION", "List the single requests that took this long or longer, such as 50ms"}},
            .can_be_live = true,
            .can_be_limited = true,
            .answer = [scope](const QueryInput& input) { return answer_requests(input, scope); }};
}

}  // namespace

const std::vector<std::string>& request_fields() {
    static const std::vector<std::string> fields =
        with_owner_fields({"host", "tenant", "user", "uid", "program", "job", "cgroup", "server", "mount", "folder",
                           "file", "op", "error", "protocol"});
    return fields;
}

Texts texts_of_requests(const QueryInput& input, const std::string& field, const Dataset& dataset) {
    return texts_in(
        select_requests(input.history, input.config, {.dataset = &dataset, .range = input.query.range, .by = {field}})
            .rows(),
        field);
}

void note_unmatched_requests(Table& table, const QueryInput& input, bool found, const Dataset& dataset) {
    note_unmatched(table, input.query.where, found,
                   [&](const std::string& field) { return texts_of_requests(input, field, dataset); });
}

MeasureColumn mean_ms_column(std::string name, std::size_t sum_ns, std::size_t count, bool detail) {
    return {{std::move(name), Column::Kind::milliseconds, detail}, [=](const Rows& rows, std::size_t row, TimeRange) {
                const auto counted = static_cast<double>(rows.value(row, count));
                const bool is_untimed = count == io::ops && rows.value(row, sum_ns) == 0;
                return counted > 0 && !is_untimed
                           ? Cell(static_cast<double>(rows.value(row, sum_ns)) / counted / kNsPerMs)
                           : Cell{};
            }};
}

QueryKind io_query() {
    return requests_query("io", "Storage requests and their latency for every protocol: block devices, NFS and libnfs",
                          {io::requests(), io::slowest()});
}

QueryKind nfs_query() {
    return requests_query("nfs", "NFS operations and their latency, by tenant, user, file and operation",
                          {io::nfs_requests(), io::nfs_slowest()});
}

}  // namespace inquest
