#include "module/live_view.h"

#include <cmath>
#include <map>

#include <fmt/core.h>

#include "base/units.h"
#include "traffic/model/datasets.h"
#include "format/table/text.h"

namespace inquest {
namespace {

// A switch's count comes up to a refresh and a poll late.
constexpr Seconds kSwitchLookBack = 30;

double number_at(const Table& table, std::size_t row, std::string_view column) {
    return number_of(table.at(row, column)).value_or(0);
}

Table ask(const Answers& answers, Query query, std::string command, TimeRange range) {
    query.command = std::move(command);
    query.range = range;
    return answers(query);
}

struct RateAndTotal {
    std::string measure;
    std::string rate_name;
};

// Each key of the whole time, with its recent rates and then its totals.
Table rates_and_totals(const Answers& answers, const Query& query, const LiveClock& clock,
                       const std::vector<RateAndTotal>& measures) {
    const auto recent = ask(answers, query, "who", clock.recent);
    const auto whole = ask(answers, query, "who", clock.whole);
    const auto key_of = [&](const std::vector<Cell>& row) {
        return std::vector(row.begin(), row.begin() + query.by.size());
    };
    std::map<std::vector<Cell>, std::size_t> recent_rows;
    for (std::size_t row = 0; row < recent.rows.size(); ++row) {
        recent_rows[key_of(recent.rows[row])] = row;
    }

    Table table{.columns = {whole.columns.begin(), whole.columns.begin() + query.by.size()},
                .gaps = recent.gaps,
                .notes = recent.notes};
    for (const auto& [measure, rate_name] : measures) {
        table.columns.push_back({rate_name, Column::Kind::bits_per_second});
    }
    for (const auto& [measure, rate_name] : measures) {
        table.columns.push_back(whole.columns[whole.column(measure)]);
    }
    for (std::size_t row = 0; row < whole.rows.size(); ++row) {
        auto& cells = table.rows.emplace_back(key_of(whole.rows[row]));
        const auto lately = recent_rows.find(cells);
        for (const auto& [measure, rate_name] : measures) {
            cells.emplace_back(lately == recent_rows.end()
                                   ? 0
                                   : number_at(recent, lately->second, measure) * 8 / clock.recent_seconds);
        }
        for (const auto& [measure, rate_name] : measures) {
            cells.push_back(whole.at(row, measure));
        }
    }
    return table;
}

std::string owned_share(const Answers& answers, const LiveClock& clock) {
    const auto sum = [](const Table& table, const char* measure) {
        double total = 0;
        for (std::size_t row = 0; row < table.rows.size(); ++row) {
            total += number_at(table, row, measure);
        }
        return total;
    };
    const Query everything{.now = clock.now, .by = {"interface"}, .limit = 0};
    const auto uplinks = ask(answers, everything, "interfaces", clock.whole);
    const double carried = sum(uplinks, "sent_bytes") + sum(uplinks, "received_bytes");
    if (carried == 0) {
        return "The interfaces have carried nothing yet, so there is no share with an owner";
    }
    const Query ownerless{.now = clock.now, .by = {"user"}, .where = {{"user", std::string(kUnattributed)}}};
    const auto rest = ask(answers, ownerless, "who", clock.whole);
    const double share = std::max(0.0, 1 - (sum(rest, "sent_bytes") + sum(rest, "received_bytes")) / carried);
    const double dropped = sum(uplinks, "dropped_bytes");
    return fmt::format("{:.1f}% of the interfaces' {} has an owner{}", std::floor(share * 1000) / 10,
                       format_bytes(carried), dropped > 0 ? "; their own queues dropped " + format_bytes(dropped) : "");
}

std::string link_state(const Answers& answers, const std::string& link, const LiveClock& clock) {
    const Query one{.now = clock.now, .where = {{"link", link}}};
    const auto links = ask(answers, one, "links", {clock.recent.until - kSwitchLookBack, clock.recent.until});
    if (links.rows.empty()) {
        return "";
    }
    const auto shown = [&](const char* column) {
        return cell_text(links.columns[links.column(column)], links.at(0, column));
    };
    return fmt::format("Last {} s: {} of {} ({}); explained: {}", kSwitchLookBack, shown("bits_per_second"),
                       shown("capacity_bits_per_second"), shown("use"), shown("explained"));
}

}  // namespace

LiveView traffic_view(bool many_hosts) {
    LiveView view{
        .name = "traffic",
        .groupings =
            {{"user", "program", "job"}, {"user"}, {"program"}, {"job"}, {"site"}, {"peer"}, {"protocol", "port"}},
        .drill_steps = {{"user"}, {"program", "job"}, {"site", "peer", "protocol", "port"}}};
    if (many_hosts) {
        view.groupings.push_back({"host"});
        view.drill_steps.back().insert(view.drill_steps.back().begin(), "host");
    }
    view.load = [](const Answers& answers, const Query& query, const LiveClock& clock) {
        auto table =
            rates_and_totals(answers, query, clock, {{"sent_bytes", "sending"}, {"received_bytes", "receiving"}});
        table.title = owned_share(answers, clock);
        return table;
    };
    return view;
}

LiveView storage_view() {
    return {.name = "storage",
            .groupings = {{"tenant"}, {"user", "program"}, {"job"}, {"server"}, {"mount"}, {"file"}, {"op"}},
            .drill_steps = {{"tenant"}, {"file"}, {"user", "program", "op"}},
            .load = [](const Answers& answers, const Query& query, const LiveClock& clock) {
                auto table = ask(answers, query, "nfs", clock.recent);
                table.title = fmt::format("NFS requests of the last {}", format_seconds(table.range.length()));
                return table;
            }};
}

LiveView link_view(const std::string& link) {
    return {.name = link,
            .groupings =
                {{"user", "program", "job", "host"}, {"user"}, {"service"}, {"program"}, {"job"}, {"host"}, {"peer"}},
            .drill_steps = {{"user"}, {"program", "job"}, {"host", "peer", "protocol", "port"}},
            .load = [link](const Answers& answers, Query query, const LiveClock& clock) {
                query.options["link"] = link;
                auto table =
                    rates_and_totals(answers, query, clock, {{"bytes", "delivering"}, {"offered_bytes", "offering"}});
                table.title = link_state(answers, link, clock);
                return table;
            }};
}

}  // namespace inquest
