#include "daemon/metrics/gauges.h"

#include <map>

#include "base/log.h"

namespace inquest {
namespace {

// A switch's count reaches the history up to this late.
constexpr Seconds kSwitchDelay = 15;
constexpr std::size_t kUsersOfALink = 10;
constexpr std::size_t kMostLinksWithUsers = 50;

std::string text_at(const Table& table, std::size_t row, std::string_view column) {
    const auto* text = std::get_if<std::string>(&table.at(row, column));
    return text != nullptr ? *text : "(unknown)";
}

void write_link_users(MetricsWriter& out, const Answers& answers, const Table& links, Query query) {
    out.family("link_user_bytes_per_second", "gauge", "IP bytes that a link delivered for its heaviest users.");
    query.command = "explain";
    query.by = {"user"};
    query.limit = kUsersOfALink;
    for (std::size_t link = 0; link < std::min(links.rows.size(), kMostLinksWithUsers); ++link) {
        query.subject = text_at(links, link, "link");
        const auto users = answers(query);
        const double seconds = number_of(users.figure("seconds")).value_or(0);
        for (std::size_t row = 0; seconds > 0 && row < users.rows.size(); ++row) {
            out.sample({{"link", query.subject}, {"user", text_at(users, row, "user")}},
                       number_of(users.at(row, "bytes")).value_or(0) / seconds);
        }
    }
}

void write_links(MetricsWriter& out, const Answers& answers, Seconds now) {
    const Query query{
        .command = "links", .range = {now - kSwitchDelay - kMinute, now - kSwitchDelay}, .now = now, .limit = 0};
    const auto links = answers(query);
    const auto gauge = [&](std::string_view name, std::string_view help, std::string_view column, double scale = 1) {
        out.family(name, "gauge", help);
        for (std::size_t row = 0; row < links.rows.size(); ++row) {
            // What is unknown has no sample.
            if (const auto value = number_of(links.at(row, column))) {
                out.sample({{"link", text_at(links, row, "link")}}, *value * scale);
            }
        }
    };
    gauge("link_capacity_bytes_per_second", "What a link can carry.", "capacity_bits_per_second", 1.0 / 8);
    gauge("link_bytes_per_second", "What a link carried over a minute.", "bits_per_second", 1.0 / 8);
    gauge("link_use_ratio", "The share of a link's capacity in use.", "use");
    gauge("link_explained_ratio", "The share of the switch's count that the agents account for.", "explained");
    write_link_users(out, answers, links, query);
}

void write_findings(MetricsWriter& out, const Answers& answers, Seconds now) {
    const auto open = answers({.command = "findings",
                               .range = {now - kMinute, now + 1},
                               .now = now,
                               .where = {{"state", "open"}},
                               .limit = 0});
    std::map<std::pair<std::string, std::string>, double> counts;
    for (std::size_t row = 0; row < open.rows.size(); ++row) {
        ++counts[{text_at(open, row, "kind"), text_at(open, row, "severity")}];
    }
    out.family("open_findings", "gauge", "Findings that have not ended.");
    for (const auto& [key, count] : counts) {
        out.sample({{"kind", key.first}, {"severity", key.second}}, count);
    }
}

void write_agents(MetricsWriter& out, const Answers& answers, Seconds now) {
    const auto hosts = answers({.command = "hosts", .range = {now - kMinute, now + 1}, .now = now, .limit = 0});
    std::map<std::string, double> counts{{"silent", 0}};
    for (std::size_t row = 0; row < hosts.rows.size(); ++row) {
        ++counts[text_at(hosts, row, "state")];
    }
    out.family("agents", "gauge", "Known agents by their state.");
    for (const auto& [state, count] : counts) {
        out.sample({{"state", state}}, count);
    }
}

}  // namespace

void write_gauges(MetricsWriter& out, const Answers& answers, Sight sight, Seconds now) {
    std::map<std::string_view, bool> succeeded;
    const auto attempt = [&](std::string_view query, auto write) {
        try {
            write(out, answers, now);
            succeeded[query] = true;
        } catch (const std::exception& error) {
            log_debug(error.what());
            succeeded[query] = false;
        }
    };
    attempt("findings", write_findings);
    if (sight == Sight::everything) {
        attempt("links", write_links);
        attempt("hosts", write_agents);
    }
    out.family("query_success", "gauge", "Whether the query behind some of the gauges was answered.");
    for (const auto& [query, success] : succeeded) {
        out.sample({{"query", query}}, success ? 1 : 0);
    }
}

}  // namespace inquest
