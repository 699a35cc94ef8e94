#include "traffic/top_view.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/units.h"
#include "core/dataset.h"

namespace inquest {
namespace {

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
        auto table = rates_and_totals(answers, "who", query, clock,
                                      {{"sent_bytes", "sending"}, {"received_bytes", "receiving"}});
        table.title = owned_share(answers, clock);
        return table;
    };
    return view;
}

}  // namespace inquest
