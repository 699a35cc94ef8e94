#include "links/top_view.h"

#include <fmt/core.h>

#include "format/table/text.h"

namespace inquest {
namespace {

// A switch's count comes up to a refresh and a poll late.
constexpr Seconds kSwitchLookBack = 30;

std::string link_state(const Answers& answers, const std::string& link, const LiveClock& clock) {
    const Query one{.now = clock.now, .where = {{"link", link}}};
    const auto links = ask(answers, one, "links", {clock.recent.until - kSwitchLookBack, clock.recent.until});
    if (links.rows.empty()) {
        return "";
    }
    const auto shown = [&](const char* column) {
        return cell_text(links.columns[links.column(column)], links.at(0, column));
    };
    return fmt::format("Last {} s: {} of {} ({}); explained: {}; peak {}, loss {}, round trip {}", kSwitchLookBack,
                       shown("bits_per_second"), shown("capacity_bits_per_second"), shown("use"), shown("explained"),
                       shown("peak_use"), shown("loss"), shown("rtt_ms"));
}

LiveView link_view(const std::string& link) {
    return {.name = link,
            .groupings = {{"user", "program", "job", "host"},
                          {"user"},
                          {"service"},
                          {"program"},
                          {"job"},
                          {"host"},
                          {"peer"},
                          {"dscp"}},
            .drill_steps = {{"user"}, {"program", "job"}, {"host", "peer", "protocol", "port"}},
            .load = [link](const Answers& answers, Query query, const LiveClock& clock) {
                query.options["link"] = link;
                auto table = rates_and_totals(answers, "who", query, clock,
                                              {{"bytes", "delivering"}, {"offered_bytes", "offering"}});
                table.title = link_state(answers, link, clock);
                return table;
            }};
}

}  // namespace

void add_link_views(std::vector<LiveView>& views, const Answers* hub) {
    if (hub == nullptr) {
        return;
    }
    const auto links = (*hub)(parse_query("links", {{"since", "1s"}, {"limit", "0"}}, wall_seconds()));
    for (std::size_t row = 0; row < links.rows.size(); ++row) {
        views.insert(views.begin() + row, link_view(std::get<std::string>(links.at(row, "link"))));
    }
}

}  // namespace inquest
