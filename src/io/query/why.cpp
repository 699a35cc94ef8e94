#include "io/query/why.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "core/job_data.h"
#include "core/own_host.h"
#include "core/unmatched.h"
#include "io/model/errors.h"
#include "io/model/volumes.h"
#include "io/query/episodes.h"
#include "io/query/full_links.h"
#include "io/query/neighbours.h"
#include "io/query/round_trips.h"
#include "io/query/storage.h"

namespace inquest {
namespace {

constexpr std::size_t kMostNamedInVerdict = 3;
constexpr Seconds kNotableSeconds = 3;

Rows requests_by(const QueryInput& input, TimeRange range, std::vector<std::string> by, std::vector<Condition> where) {
    return select_requests(input.history, input.config,
                           {.range = range, .by = std::move(by), .where = std::move(where)})
        .rows();
}

// The conditions for the requests that the question is about. Nothing if there are none.
std::optional<std::vector<Condition>> find_asked(const QueryInput& input) {
    const auto& subject = input.query.subject;
    const bool is_path = subject.starts_with('/') || subject.starts_with(io::kInExport);
    const auto below = subject + (subject.ends_with('/') ? "*" : "/*");
    // A directory has the most requests by `folder`, which outlasts the names of its files.
    auto readings = is_path ? std::vector<Condition>{{"file", subject, false, {below}},
                                                     {"folder", subject, false, {below}},
                                                     {"mount", subject, false, {below}}}
                            : std::vector<Condition>{{"tenant", subject}, {"user", subject}, {"job", subject}};
    if (is_local_disk(subject)) {
        constexpr std::string_view kMapped = "/dev/mapper/";
        const auto volume =
            subject.starts_with(kMapped) ? io::logical_volume(subject.substr(kMapped.size())) : std::nullopt;
        readings.insert(readings.end(), {io::sharing(subject), {"file", volume.value_or(subject)}});
    }
    std::optional<std::vector<Condition>> best;
    std::uint64_t most = 0;
    for (const auto& reading : readings) {
        auto where = input.query.where;
        where.push_back(reading);
        jobs::add_tasks(where, input.history, input.query.range);
        if (const auto rows = requests_by(input, input.query.range, {}, where);
            !rows.empty() && (!best || rows.weight(0) > most)) {
            best = where;
            most = rows.weight(0);
        }
        if (best && !is_path) {
            break;
        }
    }
    return best;
}

std::string first_few(std::vector<std::string> names) {
    const auto more = names.size() - std::min(names.size(), kMostNamedInVerdict);
    names.resize(names.size() - more);
    return join(names, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
}

// The files that a failure or a lock concerns, the worst first.
std::vector<std::string> files_of(const QueryInput& input, std::vector<Condition> where,
                                  const io::PlacedEpisode& episode) {
    const bool is_lock = episode.state == rpc::kLockWait;
    where.push_back({"error", is_lock ? std::string(io::kLockError) : episode.error});
    const auto all = requests_by(input, episode.range, {"file"}, episode.place.narrowing(where));
    const auto rows = heaviest(all, all.size());
    std::vector<std::string> files;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const auto file = rows.key(row, 0);
        if (!file.empty() && !is_local_disk(file) && file != kOther && file != kOverflow &&
            (is_lock || rows.value(row, io::errors) > 0)) {
            files.emplace_back(file);
        }
    }
    return files;
}

// The volumes through which the subject reached a disk, by the names that its users know.
std::string volumes_in_words(const QueryInput& input, const std::vector<Condition>& where,
                             const io::PlacedEpisode& episode) {
    const auto all = requests_by(input, episode.range, {"file", "mount"}, episode.place.narrowing(where));
    const auto rows = heaviest(all, all.size());
    std::vector<std::string> volumes;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const auto file = rows.key(row, 0);
        const auto mount = rows.key(row, 1);
        if (is_local_disk(file) && (!episode.place_in_words.starts_with(file) || !mount.empty())) {
            volumes.push_back(mount.empty() ? std::string(file) : fmt::format("{} (mounted at {})", file, mount));
        }
    }
    return volumes.empty() ? "" : fmt::format(" It uses {}.", first_few(volumes));
}

std::string load_in_words(const QueryInput& input, const std::vector<Condition>& where,
                          const io::PlacedEpisode& episode) {
    const auto own = requests_by(input, episode.range, {"tenant"}, episode.place.narrowing(where));
    std::string text;
    std::vector<std::string> others;
    for (const auto& rise : io::load_rises(input.history, input.config, episode.place.server,
                                           {episode.onset.value_or(episode.range.since), episode.range.until},
                                           io::hosts_that_may_cause(episode.place, episode.state))) {
        if (own.size() == 1 && own.key(0, 0) == rise.tenant) {
            text += fmt::format(" The load of {} itself rose on {} ({}).", rise.tenant, rise.host, rise.figures());
        } else if (rise.tenant == kOthers) {
            others.push_back(fmt::format("that of others ({})", rise.figures()));
        } else {
            others.push_back(fmt::format("{} on {} ({})", rise.tenant, rise.host, rise.figures()));
        }
    }
    return others.empty() ? text : fmt::format(" Load rose: {}.{}", first_few(others), text);
}

std::string usual_in_words(const io::Study& study, const io::Episode& episode) {
    const io::Latency& latency = episode.latency;
    if (latency.ops == 0 || episode.state == rpc::kErrors || episode.state == rpc::kLockWait) {
        return {};
    }
    if (latency.is_slower(io::kUnusualRatio)) {
        return fmt::format(" Such requests usually take {}.", format_duration_ns(latency.usual_ns()));
    }
    if (episode.state == rpc::kOk && !study.knows_usual) {
        return " There is too little history to know what is usual.";
    }
    return episode.state == rpc::kOk ? " That is no slower than usual."
           : episode.is_usual        ? " Its requests there have not usually been faster."
                                     : "";
}

Table episodes_section(const std::vector<io::PlacedEpisode>& episodes) {
    using enum Column::Kind;
    Table table{.name = "episodes",
                .title = "Every stretch of trouble, the worst first",
                .columns = {{"since", time},
                            {"until", time},
                            {"host"},
                            {"server"},
                            {"state"},
                            {"cause"},
                            {"error"},
                            {"ops", count},
                            {"failed", count},
                            {"mean_ms", milliseconds},
                            {"usual_ms", milliseconds},
                            {"oldest_ms", milliseconds},
                            {"reason", text, true},
                            {"protocol", text, true}}};
    for (const auto& episode : episodes) {
        const auto named = [](std::string_view name) { return key_cell({}, name); };
        const auto in_ms = [](bool is_known, double ns) { return is_known ? Cell(ns / 1e6) : Cell{}; };
        const io::Latency& latency = episode.latency;
        table.rows.push_back({episode.range.since, episode.range.until, episode.place.host, episode.place.server,
                              episode.state, named(io::cause_of(episode.state)), named(episode.error),
                              static_cast<std::int64_t>(latency.ops), static_cast<std::int64_t>(episode.failed),
                              in_ms(latency.ops > 0, latency.mean_ns()), in_ms(latency.ops > 0, latency.usual_ns()),
                              in_ms(episode.waited_ns >= kNsPerSecond, episode.waited_ns), named(episode.reason),
                              episode.place.protocol});
    }
    return table;
}

void add_figures(Table& table, const io::PlacedEpisode& episode, const StateTally& calls) {
    using enum Column::Kind;
    const auto add = [&](const std::string& name, Column::Kind kind, Cell value) {
        table.summary.push_back({{name, kind, true}, value == Cell(std::string()) ? Cell{} : std::move(value)});
    };
    const auto add_mean = [&](const std::string& name, double sum_ns, double requests) {
        add(name, milliseconds, requests > 0 ? Cell(sum_ns / requests / 1e6) : Cell{});
    };
    const io::Latency& latency = episode.latency;
    add("verdict", text, table.title);
    add("state", text, episode.state);
    add("cause", text, std::string(io::cause_of(episode.state)));
    add("error", text, episode.error);
    add("reason", text, episode.reason);
    add("method", text, calls.used_probe() ? "probe" : "passive");
    add("host", text, episode.place.host);
    add("server", text, episode.place.server);
    add("protocol", text, episode.place.protocol);
    add("state_since", time, episode.range.since);
    add("state_until", time, episode.range.until);
    add("ops", count, static_cast<std::int64_t>(latency.ops));
    add("failed", count, static_cast<std::int64_t>(episode.failed));
    add_mean("mean_ms", latency.total_ns, latency.ops);
    add_mean("usual_ms", latency.usual_total_ns, latency.ops);
    add_mean("queue_ms", latency.parts.queue_ns, latency.split_ops);
    const bool is_of_disk = is_local_disk(episode.place.server);
    add_mean("network_ms", latency.parts.network_ns, is_of_disk ? 0 : latency.split_ops);
    add_mean("server_ms", latency.parts.server_ns, is_of_disk ? 0 : latency.split_ops);
    add_mean("device_ms", latency.parts.server_ns, is_of_disk ? latency.split_ops : 0);
}

// A trouble that has not lasted is noise, unless the range is too short for it to last, it is still going on, or
// it has doubled the mean of the whole range or brought it to the backstop.
std::vector<io::PlacedEpisode> episodes_to_tell(const io::Study& study, TimeRange range, double backstop_ns) {
    auto episodes = study.episodes;
    std::erase_if(episodes, [&](const io::Episode& episode) {
        const bool is_stuck_now =
            episode.waited_ns >= kNsPerSecond && episode.range.until >= range.until - 2 && !episode.has_ended;
        const bool is_slow_now =
            episode.is_ongoing && episode.range.length() > 1 && episode.latency.is_markedly_slower(backstop_ns);
        return !episode.has_lasted && !is_stuck_now && !is_slow_now && 2 * episode.range.length() <= range.length() &&
               !(episode.is_usual && episode.latency.ops == study.latency.ops);
    });
    if (episodes.empty() && !study.episodes.empty() &&
        (study.latency.is_slower(io::kSlowRatio) || study.latency.reaches(backstop_ns))) {
        episodes.push_back(study.episodes.front());
    }
    std::ranges::stable_sort(episodes, {}, &io::Episode::is_usual);
    return episodes;
}

Table without_verdict(TimeRange range, const std::string& sentence) {
    return {.title = sentence,
            .range = range,
            .summary = {{{"verdict", Column::Kind::text, true}, sentence},
                        {{"state", Column::Kind::text, true}, {}},
                        {{"cause", Column::Kind::text, true}, {}}}};
}

Table explain_waiting(const QueryInput& input, const std::vector<Condition>& where) {
    const TimeRange range = input.query.range;
    const auto study = io::study(input.history, input.config, where, range);
    const auto episodes = episodes_to_tell(study, range, io::backstop_ns(input.config));
    if (episodes.empty() && study.latency.ops == 0) {
        return without_verdict(range,
                               fmt::format("No request of {} to {} was answered in this range, so it is not known "
                                           "whether they are slow. Ask about a longer one.",
                                           printable(input.query.subject), study.places.front().server));
    }
    const auto worst = episodes.empty() ? io::PlacedEpisode{{{std::string(rpc::kOk)}, range, {}, study.latency},
                                                            study.places.front(),
                                                            study.places.front().server}
                                        : episodes.front();
    const auto& place = worst.place;
    const auto calls = place.calls(input.history, input.config, where, worst.range, 0).rows();
    StateTally tally;
    tally.add(calls);

    auto table = io::neighbours_of(input, place, worst.range);
    auto& title = table.title;
    title = fmt::format("For {} on {}, {}. {}", printable(input.query.subject), place.host,
                        io::in_words(worst, worst.place_in_words), io::figures_in_words(worst));
    const bool is_of_files = worst.state == rpc::kErrors || worst.state == rpc::kLockWait;
    title += place.protocol == io::kNfs ? "" : volumes_in_words(input, where, worst);
    if (const auto files = is_of_files ? files_of(input, where, worst) : std::vector<std::string>{}; !files.empty()) {
        title += fmt::format(" {} {}.", files.size() == 1 ? "The file is" : "The files are", first_few(files));
    }
    if (const auto resent = calls.total(rpc::tcp_retransmits); resent > 0 && !is_of_files) {
        title += fmt::format(" TCP sent {} again.", counted(resent, "segment"));
    }
    if (!is_of_files && !is_local_disk(place.server)) {
        title += add_full_links(input, place, worst.range, table);
    }
    if (worst.is_ongoing && !worst.is_usual) {
        title += fmt::format(" This has gone on from {}{} to the end of the range.",
                             format_time(worst.onset.value_or(worst.range.since)), worst.onset ? "" : " or earlier");
    } else if (worst.range != range && !worst.is_usual) {
        const bool is_all_well = std::ranges::all_of(episodes, [](const io::Episode& each) { return each.has_ended; });
        title +=
            fmt::format(" This lasted from {} to {}{}.", format_time(worst.range.since), format_time(worst.range.until),
                        is_all_well && episodes.size() == 1 ? "; since then all is well" : "");
    }
    title += usual_in_words(study, worst);
    if (episodes.empty() || worst.is_usual) {
        title += io::add_round_trips(table, input, place.narrowing(where), worst.range);
    } else if (io::may_come_from_load(worst.state) && worst.onset) {
        title += load_in_words(input, where, worst);
    }
    if (episodes.empty() && study.latency.slowest_ns >= kNsPerSecond) {
        title += fmt::format(" The slowest request took {}, which `inquest io --slow 1s` shows.",
                             format_duration_ns(study.latency.slowest_ns));
    } else if (episodes.empty() && study.knows_usual && !study.latency.is_slower(io::kUnusualRatio) &&
               study.shared_trouble_seconds >= kNotableSeconds) {
        title += " Other requests on its connection were slow, and it was not affected.";
    }
    if (episodes.size() > 1) {
        title += fmt::format(" That is the worst of {} episodes.", episodes.size());
    }
    table.sections.insert(table.sections.begin(), episodes_section(episodes));
    if (study.unstudied_places > 0) {
        table.notes.push_back(fmt::format(
            "{} other pairs of host and server, where its requests were quicker, were not examined; choose one with "
            "--where host=... or --where server=...",
            study.unstudied_places));
    }
    add_figures(table, worst, tally);
    table.range = range;
    return table;
}

Table answer_why(const QueryInput& input) {
    if (input.query.every != 0) {
        throw bad_input("why gives one verdict, not a series", "use `inquest rpc --every`");
    }
    Table table;
    const auto asked = find_asked(input);
    const auto& where = input.query.where;
    if (asked) {
        table = explain_waiting(input, *asked);
    } else {
        table = without_verdict(
            input.query.range,
            fmt::format(fmt::runtime(where.empty() ? "No request of {} is known in this range. {}"
                                                   : "No request of {} in this range matches --where. {}"),
                        printable(input.query.subject), watched_in_words(input)));
        if (input.query.subject.starts_with('/') && !is_local_disk(input.query.subject)) {
            table.title += " A file on a block device is not known by its name: ask about its mount point.";
        }
        table.notes.emplace_back("`inquest io --by tenant,file,mount` lists those that are");
    }
    note_unmatched_requests(table, input,
                            asked || where.empty() || !requests_by(input, input.query.range, {}, where).empty());
    add_storage_caveats(table, input);
    return table;
}

}  // namespace

QueryKind why_query() {
    return {.name = "why",
            .summary = "Why storage is slow for a tenant or a file, and who shares the connection or server",
            .subject = "TENANT|FILE",
            .fields = request_fields(),
            .can_be_limited = true,
            .answer = answer_why};
}

}  // namespace inquest
