#include "io/query/why.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "core/job_arrays.h"
#include "core/unmatched.h"
#include "io/model/tenants.h"
#include "io/query/protocols.h"
#include "io/query/storage.h"
#include "links/query/claim.h"
#include "links/query/link_load.h"
#include "links/query/link_tables.h"
#include "links/query/links.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

constexpr Seconds kMostStepsOfWhy = 900;
constexpr Seconds kShortestEpisode = 3;
constexpr Seconds kShortestDoubt = 10;
constexpr std::size_t kFillersShown = 5;

// The requests that the question is about, on the host and server where they waited longest.
struct Asked {
    std::vector<Condition> where;
    std::string host;
    std::string server;
    std::size_t other_places = 0;

    std::vector<Condition> with_place(std::vector<Condition> conditions) const {
        conditions.insert(conditions.end(), {{"host", host}, {"server", server}});
        return conditions;
    }
};

// An interval in which the connection had one state.
struct Episode {
    std::string state;
    TimeRange range;
    bool has_ended = false;
};

Scanned select_requests(const QueryInput& input, TimeRange range, std::vector<std::string> by,
                        std::vector<Condition> where, Seconds step = 0) {
    return select(input.history,
                  {&io::requests(), range, step, std::move(by), std::move(where), {tenant_field(input.config)}});
}

Scanned select_calls(const QueryInput& input, const Asked& asked, TimeRange range, Seconds step = 0) {
    return select(
        input.history,
        {&io::connections(), range, step, {"state", "reason", "method"}, asked.with_place({{"program", "nfs"}})});
}

StateTally tally_of(const Rows& calls) {
    StateTally tally;
    tally.add(calls);
    return tally;
}

bool is_active(const Scanned& requests, Seconds step) {
    return requests.steps.contains(step) && !requests.steps.at(step).empty();
}

std::optional<Asked> find_asked(const QueryInput& input) {
    const auto& subject = input.query.subject;
    const bool is_path = subject.starts_with('/') || subject.starts_with(io::kInExport);
    const auto readings =
        is_path ? std::vector<Condition>{{"file", subject}, {"file", subject + (subject.ends_with('/') ? "*" : "/*")}}
                : std::vector<Condition>{{"tenant", subject}, {"user", subject}, {"job", subject}};
    std::optional<Asked> best;
    std::uint64_t longest_ns = 0;
    for (const auto& reading : readings) {
        auto where = input.query.where;
        where.push_back(reading);
        job_arrays::add_tasks(where, input.history, input.query.range);
        const auto places = select_requests(input, input.query.range, {"host", "server"}, where).rows();
        for (std::size_t row = 0; row < places.size(); ++row) {
            const auto waited_ns = places.value(row, io::total_ns) + places.value(row, io::oldest_ns);
            if (!best || waited_ns > longest_ns) {
                best = {where, std::string(places.key(row, 0)), std::string(places.key(row, 1)), places.size() - 1};
                longest_ns = waited_ns;
            }
        }
        // A directory's own requests are few beside those of its files, so a path is read both ways.
        if (best && !is_path) {
            break;
        }
    }
    return best;
}

// The part of a long range that is worth reading second by second: up to the last minute with trouble.
TimeRange range_to_study(const QueryInput& input, const Asked& asked) {
    const TimeRange range = input.query.range;
    if (range.length() <= kMostStepsOfWhy) {
        return range;
    }
    const auto active = select_requests(input, range, {}, asked.with_place(asked.where),
                                        round_up(range.length() / kMostStepsOfWhy, kMinute));
    const auto calls = select_calls(input, asked, range, active.step);
    for (auto step = calls.steps.rbegin(); step != calls.steps.rend(); ++step) {
        if (is_active(active, step->first) && tally_of(step->second).trouble_seconds() >= kShortestEpisode) {
            const Seconds end = step->first + calls.step;
            return {std::max(range.since, std::min(step->first, end - kMostStepsOfWhy)),
                    std::min(range.until, end + kMinute)};
        }
    }
    return {range.until, range.until};
}

// The latest trouble that lasted, in the steps in which the subject had requests. Without any: the whole range.
Episode find_episode(const QueryInput& input, const Asked& asked) {
    const TimeRange range = range_to_study(input, asked);
    if (range.length() == 0) {
        return {tally_of(select_calls(input, asked, input.query.range).rows()).state(), input.query.range};
    }
    const Seconds wanted_step = range.length() <= 2 * kHour ? 1 : kMinute;
    const auto active = select_requests(input, range, {}, asked.with_place(asked.where), wanted_step);
    const auto calls = select_calls(input, asked, range, active.step);

    StateTally overall;
    std::map<std::string, Seconds> seen;
    std::map<std::string, Seconds> last_end;
    std::optional<Episode> episode;
    for (auto step = calls.steps.rbegin(); step != calls.steps.rend(); ++step) {
        const auto& [start, rows] = *step;
        if (!is_active(active, start)) {
            continue;
        }
        overall.add(rows);
        const auto state = tally_of(rows).state();
        last_end.try_emplace(state, start + calls.step);
        const bool has_lasted =
            (seen[state] += calls.step) >= (state == rpc::kUncertain ? kShortestDoubt : kShortestEpisode);
        if (episode && state == episode->state) {
            episode->range.since = start;
            seen.clear();
        } else if (episode && has_lasted) {
            break;
        } else if (has_lasted && state != rpc::kOk) {
            const bool has_ended =
                seen[std::string(rpc::kOk)] >= kShortestEpisode && last_end[std::string(rpc::kOk)] > last_end[state];
            episode = {state, {start, last_end[state]}, has_ended};
            seen.clear();
        }
    }
    return episode.value_or(Episode{overall.state(), input.query.range});
}

std::string blame(const std::string& state, const std::string& server) {
    static const std::map<std::string_view, std::string_view> sentences{
        {rpc::kOk, "nothing is slow on the way to {}"},
        {rpc::kClientQueue, "the client's own queue for {} is the cause"},
        {rpc::kNetworkDelay, "the network's delay to {} is the cause"},
        {rpc::kNetworkLoss, "the network to {} loses packets"},
        {rpc::kNetworkSaturated, "the network to {} is saturated"},
        {rpc::kServerSlow, "the server {} is slow"},
        {rpc::kUnreachable, "the server {} is unreachable"},
    };
    const auto found = sentences.find(state);
    return fmt::format(
        fmt::runtime(found != sentences.end() ? found->second
                                              : "it is uncertain whether the network or the server {} is slow"),
        server);
}

std::string evidence(const Rows& own) {
    const auto mean = [&](io::Value sum, io::Value count) {
        return format_duration_ns(static_cast<double>(own.total(sum)) / static_cast<double>(own.total(count)));
    };
    std::string text = "No request ended";
    if (own.total(io::ops) > 0) {
        text = fmt::format("{} requests took {} each", own.total(io::ops), mean(io::total_ns, io::ops));
    }
    if (own.total(io::split_ops) > 0) {
        const auto split_ops = own.total(io::split_ops);
        text += split_ops == own.total(io::ops) ? ":" : fmt::format("; {} of them could be split, into", split_ops);
        text += fmt::format(" {} in the client's queue, {} on the network and {} in the server",
                            mean(io::queue_ns, io::split_ops), mean(io::network_ns, io::split_ops),
                            mean(io::server_ns, io::split_ops));
    }
    if (own.total(io::oldest_ns) >= kNsPerSecond) {
        text +=
            "; the oldest in flight had waited " + format_duration_ns(static_cast<double>(own.total(io::oldest_ns)));
    }
    return text + ".";
}

// All mounts of a server on one host share its connections, as a rule.
Table neighbours(const QueryInput& input, const Asked& asked, TimeRange range) {
    auto scanned = select_requests(input, range,
                                   input.query.by.empty() ? std::vector<std::string>{"host", "tenant"} : input.query.by,
                                   {{"server", asked.server}});
    const auto all_ops = static_cast<double>(scanned.rows().total(io::ops));
    using enum Column::Kind;
    return tabulate(scanned, input.query.limit,
                    {{{"shares"},
                      [&](const Rows& rows, std::size_t row, TimeRange) {
                          const bool is_known = rows.has_key(kHostKey) && rows.key(row, kHostKey) != kOther;
                          return is_known ? Cell(rows.key(row, kHostKey) == asked.host ? "connection" : "server")
                                          : Cell{};
                      }},
                     stored_measure(io::requests(), io::ops, count),
                     {{"ops_share", share},
                      [&](const Rows& rows, std::size_t row, TimeRange) {
                          return all_ops > 0 ? Cell(static_cast<double>(rows.value(row, io::ops)) / all_ops) : Cell{};
                      }},
                     stored_measure(io::requests(), io::bytes, bytes),
                     mean_ms_column("mean_ms", io::total_ns, io::ops)});
}

std::vector<const LinkConfig*> links_between(const QueryInput& input, const Asked& asked, TimeRange range) {
    const auto address = Address::parse(asked.server);
    const std::string far(address ? input.config.get<Network>().sites.site_of(*address) : "");
    const auto own = input.history.scan({&addresses::dataset(), range, {"address"}, {{"host", {asked.host}}}}).rows();
    std::set<SitePair> pairs;
    for (std::size_t row = 0; row < own.size(); ++row) {
        if (const auto local = Address::parse(own.key(row, 0))) {
            const std::string near(input.config.get<Network>().sites.site_of(*local));
            pairs.insert({{near, far}, {far, near}});
        }
    }
    std::vector<const LinkConfig*> links;
    for (const auto& link : input.config.get<Network>().links) {
        if (std::any_of(link.carries.begin(), link.carries.end(),
                        [&](const auto& pair) { return pairs.contains(pair); })) {
            links.push_back(&link);
        }
    }
    return links;
}

// Adds the ledger of each full link on the way, and gives a sentence about it.
std::string add_full_links(const QueryInput& input, const Asked& asked, TimeRange range, Table& table) {
    std::string text;
    for (const auto* link : links_between(input, asked, range)) {
        const Query query{.command = "explain",
                          .subject = link->name,
                          .range = range,
                          .now = input.query.now,
                          .limit = kFillersShown};
        const auto report = report_on(link_input(input, Detail::of_owners()), *link, range, 0, LinkSeconds::counted);
        const auto total = report.total();
        const double use = total.balance.use_of(report.capacities.link).value_or(0);
        const double highest_use = report.highest_use(total).value_or(0);
        if (highest_use < kFullLink) {
            continue;
        }
        text +=
            fmt::format(" {} link {} on the way was {:.0f}% full. {}", use < kFullLink ? "One member of the" : "The",
                        link->name, 100 * (use < kFullLink ? highest_use : use), claim_about(report, total).sentence);
        auto& section = table.sections.emplace_back(explanation({query, input.history, input.config}, *link, report));
        section.name = "link:" + link->name;
        section.title = "Who filled " + link->name;
    }
    return text;
}

void add_figures(Table& table, const Asked& asked, const Episode& episode, const StateTally& tally, const Rows& own) {
    using enum Column::Kind;
    const auto add = [&](const std::string& name, Column::Kind kind, Cell value) {
        table.summary.push_back({{name, kind, true}, value == Cell(std::string()) ? Cell{} : std::move(value)});
    };
    add("verdict", text, table.title);
    add("state", text, episode.state);
    add("reason", text, tally.reason_for(episode.state));
    add("method", text, tally.used_probe() ? "probe" : "passive");
    add("host", text, asked.host);
    add("server", text, asked.server);
    add("state_since", time, episode.range.since);
    add("state_until", time, episode.range.until);
    add("ops", count, static_cast<std::int64_t>(own.total(io::ops)));
    for (const auto& part :
         {mean_ms_column("mean_ms", io::total_ns, io::ops), mean_ms_column("queue_ms", io::queue_ns, io::split_ops),
          mean_ms_column("network_ms", io::network_ns, io::split_ops),
          mean_ms_column("server_ms", io::server_ns, io::split_ops)}) {
        add(part.column.name, milliseconds, own.empty() ? Cell{} : part.cell(own, 0, episode.range));
    }
}

Table explain_waiting(const QueryInput& input, const Asked& asked) {
    const auto episode = find_episode(input, asked);
    const auto own = select_requests(input, episode.range, {}, asked.with_place(asked.where)).rows();
    const auto calls = select_calls(input, asked, episode.range).rows();
    const auto tally = tally_of(calls);

    auto table = neighbours(input, asked, episode.range);
    const auto reason = tally.reason_for(episode.state);
    table.title =
        fmt::format("For {} on {}, {}{}. {}", printable(input.query.subject), asked.host,
                    blame(episode.state, asked.server), reason.empty() ? "" : " (" + reason + ")", evidence(own));
    if (const auto resent = calls.total(rpc::tcp_retransmits); resent > 0) {
        table.title += fmt::format(" TCP sent {} segments again.", resent);
    }
    table.title += add_full_links(input, asked, episode.range, table);
    if (episode.range != input.query.range) {
        table.title +=
            fmt::format(" This lasted from {} to {}{}.", format_time(episode.range.since),
                        format_time(episode.range.until), episode.has_ended ? "; since then all is well" : "");
    }
    if (asked.other_places > 0) {
        table.notes.push_back(
            fmt::format("this is where it waited longest; choose among the {} other pairs of host and "
                        "server with --where host=... or --where server=...",
                        asked.other_places));
    }
    add_figures(table, asked, episode, tally, own);
    table.range = input.query.range;
    return table;
}

Table answer_why(const QueryInput& input) {
    if (input.query.every != 0) {
        throw bad_input("why gives one verdict, not a series", "use `inquest rpc --every`");
    }
    Table table{.range = input.query.range};
    const auto asked = find_asked(input);
    if (asked) {
        table = explain_waiting(input, *asked);
    } else {
        table.title = fmt::format("No NFS request of {} is known in this range.", printable(input.query.subject));
        table.summary = {{{"verdict", Column::Kind::text, true}, table.title},
                         {{"state", Column::Kind::text, true}, {}}};
        table.notes.emplace_back("`inquest nfs --by tenant,file` lists those that are");
    }
    const auto& where = input.query.where;
    note_unmatched_requests(table, input,
                            asked || where.empty() || has_rows(select_requests(input, input.query.range, {}, where)));
    if (!asked && !where.empty()) {
        table.title =
            fmt::format("No NFS request of {} in this range matches --where.", printable(input.query.subject));
        table.summary.front().value = table.title;
    }
    add_caveats(table, input, io::source());
    return table;
}

}  // namespace

QueryKind why_query() {
    return {.name = "why",
            .summary = "Why storage is slow for a tenant or a file, and who shares the connection or server",
            .subject = "TENANT|FILE",
            .fields = {"host", "tenant", "user", "uid", "program", "job", "server", "mount", "file", "op"},
            .answer = answer_why};
}

}  // namespace inquest
