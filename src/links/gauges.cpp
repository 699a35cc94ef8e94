#include "links/gauges.h"

#include "core/select.h"
#include "core/tabulate.h"
#include "links/query/asked_report.h"
#include "links/query/health.h"
#include "links/query/many_links.h"

namespace inquest {
namespace {

// A switch's count reaches the history up to this late.
constexpr Seconds kSwitchDelay = 15;
constexpr std::size_t kUsersOfALink = 10;
constexpr std::size_t kMostLinksWithUsers = 50;

struct LinkNow {
    std::string name;
    std::optional<double> capacity;  // Bits a second.
    ledger::Balance balance;
    Rows users;
    HealthFigures health;
};

void write_link_users(MetricsWriter& out, std::span<const LinkNow> links) {
    out.family("link_user_bytes_per_second", "gauge", "IP bytes that a link delivered for its heaviest users.");
    for (const auto& link : links.first(std::min(links.size(), kMostLinksWithUsers))) {
        for (std::size_t row = 0; link.balance.seconds > 0 && link.balance.is_routed() && row < link.users.size();
             ++row) {
            out.sample(
                {{"link", link.name}, {"user", label_of(link.users.key(row, 0))}},
                static_cast<double>(link.users.value(row, ledger::bytes)) / static_cast<double>(link.balance.seconds));
        }
    }
}

void write_links(MetricsWriter& out, const History& history, const Config& config, Seconds now) {
    const auto& network = config.get<Network>();
    const Seconds until = without_unjoined(history, network, {now - kHour, now - kSwitchDelay}, now).until;
    const TimeRange minute{until - kMinute, until};
    std::vector<LinkNow> links;
    const ManyLinks many(history, network, now, network.links.size());
    for (const auto& link : network.links) {
        const auto report = report_on(many.input, link, minute, 0, LinkSeconds::counted);
        const auto total = report.total();
        links.push_back({link.name, report.capacities.link, total.balance,
                         heaviest(regroup(total.entries, {"user"}, {}), kUsersOfALink),
                         figures_of({.moments = seconds_of(many.input, link, report, total)}, report, total)});
    }
    const auto gauge = [&](std::string_view name, std::string_view help, double unit, auto value_of) {
        out.family(name, "gauge", help);
        for (const auto& link : links) {
            // What is unknown has no sample.
            if (const std::optional<double> value = value_of(link)) {
                out.sample({{"link", link.name}}, *value / unit);
            }
        }
    };
    gauge("link_capacity_bytes_per_second", "What a link can carry.", 8,
          [](const LinkNow& link) { return link.capacity; });
    gauge("link_bytes_per_second", "What a link carried over a minute.", 8,
          [](const LinkNow& link) { return link.balance.bits_per_second(); });
    gauge("link_use_ratio", "The share of a link's capacity in use.", 1,
          [](const LinkNow& link) { return link.balance.use_of(link.capacity); });
    gauge("link_explained_ratio", "The share of the switch's count that the agents account for.", 1,
          [](const LinkNow& link) { return link.balance.explained_share(); });
    gauge("link_peak_use_ratio", "The share of a link's capacity in use in the minute's busiest second.", 1,
          [](const LinkNow& link) { return link.health.peak_use; });
    gauge("link_loss_ratio", "The share of the bytes sent over a link that did not arrive.", 1,
          [](const LinkNow& link) { return link.health.loss; });
    gauge("link_rtt_seconds", "The round trip of the TCP connections over a link.", 1000,
          [](const LinkNow& link) { return link.health.rtt_ms; });
    write_link_users(out, links);
}

}  // namespace

Gauges link_gauges() {
    return {"links", true, write_links};
}

}  // namespace inquest
