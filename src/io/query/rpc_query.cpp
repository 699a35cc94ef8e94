#include <algorithm>

#include "base/text.h"
#include "core/unmatched.h"
#include "io/model/blame.h"
#include "io/query/storage.h"
#include "io/query/view.h"

namespace inquest {
namespace {

// How much of a range's end its `latest_state` speaks of.
constexpr Seconds kLatestSeconds = 4;

using Tallies = std::map<std::vector<std::string>, StateTally>;

std::vector<std::string> leading_texts(const Rows& rows, std::size_t row, std::size_t count) {
    std::vector<std::string> texts;
    texts.reserve(count);
    for (std::size_t column = 0; column < count; ++column) {
        texts.emplace_back(rows.key(row, column));
    }
    return texts;
}

Tallies tally_by_leading_keys(const Rows& rows, std::size_t count) {
    Tallies tallies;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        tallies[leading_texts(rows, row, count)].add(rows, row);
    }
    return tallies;
}

// `tallies_of` gives those of an interval, or null. The (other) row has none.
MeasureColumn tally_column(Column column, auto tallies_of, auto cell_of) {
    return {std::move(column), [=](const Rows& rows, std::size_t row, TimeRange interval) {
                const Tallies& tallies = tallies_of(interval);
                const auto found = tallies.find(leading_texts(rows, row, rows.keys().size()));
                const Cell cell = found == tallies.end() ? Cell{} : Cell(cell_of(found->second));
                return cell == Cell(std::string()) ? Cell{} : cell;
            }};
}

std::vector<MeasureColumn> call_columns() {
    using enum Column::Kind;
    const auto& dataset = io::connections();
    return {stored_measure(dataset, rpc::calls, count),
            mean_ms_column("queue_ms", rpc::queue_ns, rpc::split_calls),
            mean_ms_column("network_ms", rpc::network_ns, rpc::split_calls),
            mean_ms_column("server_ms", rpc::server_ns, rpc::split_calls),
            mean_ms_column("path_ms", rpc::path_ns, rpc::split_calls, true),
            {{"retransmits", count},
             [](const Rows& rows, std::size_t row, TimeRange) {
                 return Cell(static_cast<std::int64_t>(rows.value(row, rpc::tcp_retransmits) +
                                                       rows.value(row, rpc::rpc_retransmits)));
             }},
            stored_measure(dataset, rpc::tcp_retransmits, count, true),
            stored_measure(dataset, rpc::rpc_retransmits, count, true),
            stored_measure(dataset, rpc::timeouts, count, true),
            stored_measure(dataset, rpc::reconnects, count, true),
            stored_measure(dataset, rpc::slot_stalls, count, true),
            stored_measure(dataset, rpc::window_stalls, count, true),
            stored_measure(dataset, rpc::sent_bytes, bytes, true),
            stored_measure(dataset, rpc::received_bytes, bytes, true),
            stored_measure(dataset, rpc::seconds, seconds, true),
            {{"oldest_ms", milliseconds, true}, [](const Rows& rows, std::size_t row, TimeRange) {
                 return rows.value(row, rpc::in_flight) > 0
                            ? Cell(static_cast<double>(rows.value(row, rpc::oldest_ns)) / 1e6)
                            : Cell{};
             }}};
}

Table answer_rpc(const QueryInput& input) {
    auto selection = selection_for(input.query, io::connections(), {"server", "program", "connection"});
    check_values(selection.where, "state", {rpc::kStates.begin(), rpc::kStates.end()});
    check_values(selection.where, "method", {"probe", "passive"});
    for (auto& condition : selection.where) {
        if (condition.field == "program") {
            condition.pattern = lowercase(condition.pattern);
            std::ranges::transform(condition.alternatives, condition.alternatives.begin(), lowercase);
        }
    }
    const auto by = selection.by;
    const auto is_key = [&](std::string_view name) { return std::find(by.begin(), by.end(), name) != by.end(); };
    for (const auto* key : {"state", "reason", "method"}) {
        if (!is_key(key)) {
            selection.by.emplace_back(key);
        }
    }
    auto scanned = select(input.history, selection);
    std::map<Seconds, Tallies> tallies;
    for (auto& [start, rows] : scanned.steps) {
        tallies[std::max(start, scanned.range.since)] = tally_by_leading_keys(rows, by.size());
        rows = regroup(rows, by, {});
    }
    scanned.keys = by;

    using enum Column::Kind;
    const auto of_interval = [&](TimeRange interval) -> const Tallies& { return tallies[interval.since]; };
    auto measures = call_columns();
    const auto add_unless_key = [&](const Column& column, auto cell_of) {
        if (!is_key(column.name)) {
            measures.push_back(tally_column(column, of_interval, cell_of));
        }
    };
    add_unless_key({"state"}, [](const StateTally& tally) { return tally.state(); });
    add_unless_key({"cause", text, true},
                   [](const StateTally& tally) { return std::string(io::cause_of(tally.state())); });
    Tallies latest;
    if (scanned.step == 0) {
        const Seconds until = std::min(scanned.range.until, input.query.now + 1);
        auto last_moments = selection;
        last_moments.range = {std::clamp(until - kLatestSeconds, scanned.range.since, scanned.range.until - 1),
                              scanned.range.until};
        latest = tally_by_leading_keys(select(input.history, last_moments).rows(), by.size());
        measures.push_back(tally_column(
            {"latest_state"}, [&](TimeRange) -> const Tallies& { return latest; },
            [](const StateTally& tally) { return tally.state(); }));
    }
    add_unless_key({"trouble_seconds", seconds, scanned.step == 1},
                   [](const StateTally& tally) { return static_cast<std::int64_t>(tally.trouble_seconds()); });
    add_unless_key({"method"},
                   [](const StateTally& tally) { return std::string(tally.used_probe() ? "probe" : "passive"); });
    add_unless_key({"reason"}, [](const StateTally& tally) { return tally.reason_for(tally.state()); });

    auto table = tabulate(scanned, input.query.limit, measures);
    note_unmatched(table, selection.where, !table.rows.empty(), texts_of(input.history, selection));
    add_caveats(table, input, io::kRpcSource);
    return table;
}

}  // namespace

void StateTally::add(const Rows& rows, std::size_t row) {
    seconds_[std::string(rows.key(row, "state"))][std::string(rows.key(row, "reason"))] +=
        rows.value(row, rpc::seconds);
    used_probe_ = used_probe_ || rows.key(row, "method") == "probe";
}

void StateTally::add(const Rows& rows) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
        add(rows, row);
    }
}

std::string StateTally::state() const {
    std::string_view commonest;
    std::uint64_t most = 0;
    for (const auto state : rpc::kStates) {
        if (const auto seconds = seconds_in(state); seconds >= most && seconds_.contains(state)) {
            commonest = state;
            most = seconds;
        }
    }
    return std::string(commonest);
}

std::string StateTally::reason_for(const std::string& state) const {
    const auto found = seconds_.find(state);
    if (found == seconds_.end()) {
        return {};
    }
    return std::max_element(found->second.begin(), found->second.end(),
                            [](const auto& a, const auto& b) { return a.second < b.second; })
        ->first;
}

std::uint64_t StateTally::seconds_in(std::string_view state) const {
    std::uint64_t seconds = 0;
    if (const auto found = seconds_.find(state); found != seconds_.end()) {
        for (const auto& [reason, count] : found->second) {
            seconds += count;
        }
    }
    return seconds;
}

std::uint64_t StateTally::trouble_seconds() const {
    std::uint64_t seconds = 0;
    for (const auto& [state, reasons] : seconds_) {
        for (const auto& [reason, count] : reasons) {
            seconds += state == rpc::kOk ? 0 : count;
        }
    }
    return seconds;
}

QueryKind rpc_query() {
    return {.name = "rpc",
            .summary = "Network or server? The time of RPC calls in the client's queue, the network and the server",
            .fields = {"host", "server", "program", "connection", "state", "reason", "method"},
            .can_be_live = true,
            .answer = answer_rpc};
}

}  // namespace inquest
