#include "traffic/who.h"

#include "core/select.h"
#include "core/tabulate.h"
#include "teams/owner_fields.h"
#include "teams/tenants.h"
#include "traffic/model/datasets.h"
#include "traffic/model/filters.h"
#include "traffic/model/timing.h"

namespace inquest {
namespace {

std::vector<MeasureColumn> byte_and_packet_columns(const Dataset& dataset, bool any_dropped) {
    using enum Column::Kind;
    return {stored_measure(dataset, traffic::sent_bytes, bytes),
            stored_measure(dataset, traffic::received_bytes, bytes),
            stored_measure(dataset, traffic::sent_packets, count),
            stored_measure(dataset, traffic::received_packets, count),
            stored_measure(dataset, traffic::dropped_bytes, bytes, !any_dropped)};
}

std::uint64_t sum_of(const Scanned& scanned, std::size_t measure) {
    std::uint64_t sum = 0;
    for (const auto& [start, rows] : scanned.steps) {
        sum += rows.total(measure);
    }
    return sum;
}

Table answer_who(const QueryInput& input) {
    const auto& dataset = traffic::dataset();
    auto selection = selection_for(input.query, dataset, {"user", "program", "job"});
    selection.by = with_clusters_apart(selection.by, input.history, selection.range);
    selection.derived = {tenant_field(input.config, dataset.keys)};
    const auto scanned = select_by_owner(input.history, input.config, selection);
    selection.derived = limit_fields(input.history, input.config, selection.range, dataset.keys);
    const auto recorded = texts_of(input.history, selection);
    traffic::check_filters(selection.where, input.config, recorded);
    auto measures = byte_and_packet_columns(dataset, sum_of(scanned, traffic::dropped_bytes) > 0);
    measures.push_back(stored_measure(dataset, traffic::retransmits, Column::Kind::count, true));
    measures.push_back(traffic::peak_column({traffic::sent_peak, traffic::received_peak}));
    measures.push_back(traffic::rtt_column(traffic::rtt_us, traffic::rtt_samples));
    auto table = tabulate(scanned, input.query, measures);
    for (const auto measure : {traffic::sent_bytes, traffic::received_bytes}) {
        table.summary.push_back({{dataset.measures[measure].name, Column::Kind::bytes},
                                 static_cast<std::int64_t>(sum_of(scanned, measure))});
    }
    note_unmatched(table, selection.where, !table.rows.empty(), recorded);
    check_owner_filters(table, input);
    add_caveats(table, input, traffic::kSource);
    return table;
}

Table answer_interfaces(const QueryInput& input) {
    const auto& dataset = interfaces::dataset();
    const auto selection = selection_for(input.query, dataset, {"host", "interface"});
    auto table = tabulate(select(input.history, selection), input.query.limit, byte_and_packet_columns(dataset, true));
    note_unmatched(table, selection.where, !table.rows.empty(), texts_of(input.history, selection));
    add_caveats(table, input, traffic::kSource);
    return table;
}

}  // namespace

QueryKind who_query(Table (*on_link)(const QueryInput&)) {
    return {
        .name = "who",
        .summary = "Who used the network: bytes by user, program, job and site",
        .fields = with_owner_fields({"host", "user", "uid", "program", "job", "cgroup", "site", "local_site", "local",
                                     "peer", "protocol", "port", "opened", "wire_peer", "dscp", "tenant"}),
        .options = {{"link", "NAME", "What crossed this link, each transfer once; the fields are those of explain"}},
        .can_be_limited = true,
        .answer = [on_link](const QueryInput& input) {
            return input.query.options.contains("link") ? on_link(input) : answer_who(input);
        }};
}

QueryKind interfaces_query() {
    return {.name = "interfaces",
            .summary = "What each uplink carried, and what its own queue dropped",
            .fields = {"host", "interface"},
            .answer = answer_interfaces};
}

}  // namespace inquest
