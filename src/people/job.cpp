#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"
#include "base/units.h"
#include "core/job_data.h"
#include "identity/job.h"
#include "io/query/storage.h"
#include "links/query/link_report.h"
#include "links/query/link_tables.h"
#include "people/finding_owners.h"
#include "people/queries.h"
#include "teams/owner_fields.h"
#include "teams/teams.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

// One job's rows.
struct JobRows {
    const QueryInput& input;
    std::vector<Condition> where;
    TimeRange range;

    Scanned traffic(std::vector<std::string> by, Seconds step = 0) const {
        return select_by_owner(input.history, input.config, {&traffic::dataset(), range, step, std::move(by), where});
    }

    Scanned requests(std::vector<std::string> by, Seconds step = 0) const {
        return select_requests(input.history, input.config,
                               {.range = range, .step = step, .by = std::move(by), .where = where});
    }

    // From the first to the last step that has any.
    std::optional<TimeRange> active(TimeRange within, Seconds step) const {
        const JobRows part{input, where, within};
        std::optional<TimeRange> found;
        for (const auto& scanned : {part.traffic({}, step), part.requests({}, step)}) {
            for (const auto& [start, rows] : scanned.steps) {
                const TimeRange own{std::max(start, scanned.range.since),
                                    std::min(start + scanned.step, scanned.range.until)};
                if (!rows.empty()) {
                    found = TimeRange{std::min(found.value_or(own).since, own.since),
                                      std::max(found.value_or(own).until, own.until)};
                }
            }
        }
        return found;
    }

    std::optional<TimeRange> active_range() const {
        auto found = active(range, kHour);
        for (const Seconds step : {kMinute, Seconds{1}}) {
            if (const TimeRange was = found.value_or(TimeRange{}); found) {
                const Seconds edge = std::min(60 * step, was.length());
                found = TimeRange{active({was.since, was.since + edge}, step).value_or(was).since,
                                  active({was.until - edge, was.until}, step).value_or(was).until};
            }
        }
        return found;
    }

    Texts names_in(const std::string& field) const {
        auto names = texts_in(traffic({field}).rows(), field);
        names.merge(texts_in(requests({field}).rows(), field));
        names.erase("");
        return names;
    }
};

std::string listed(const Texts& names) {
    constexpr std::size_t kMostListed = 3;
    const std::vector first(names.begin(), std::next(names.begin(), std::min(names.size(), kMostListed)));
    return join(first, ", ") +
           (names.size() > kMostListed ? fmt::format(" and {} more", names.size() - kMostListed) : "");
}

Rows without_host_traffic(const Rows& rows, const std::vector<std::string>& by) {
    return regroup(
        rows, by,
        {{"site", std::string(traffic::kLoopbackSite), true}, {"site", std::string(traffic::kOnHostSite), true}});
}

Table rows_table(const Rows& rows, std::size_t limit, const std::vector<MeasureColumn>& measures) {
    Scanned scanned{.keys = rows.keys()};
    scanned.steps.emplace(0, rows);
    return tabulate(scanned, limit, measures);
}

// Its traffic and its requests side by side.
Table hosts_table(const Rows& traffic, const Rows& requests, std::size_t limit) {
    static const Dataset both{
        .name = "job",
        .measures = {{"sent_bytes"}, {"received_bytes"}, {"ops"}, {"storage_bytes"}, {"total_ns"}},
        .weight = {0, 1, 3}};
    Rows rows(both, {std::string(kHostKey)});
    for (std::size_t row = 0; row < traffic.size(); ++row) {
        rows.add({traffic.key(row, kHostKey)},
                 {traffic.value(row, traffic::sent_bytes), traffic.value(row, traffic::received_bytes)});
    }
    for (std::size_t row = 0; row < requests.size(); ++row) {
        rows.add({requests.key(row, kHostKey)}, {0, 0, requests.value(row, io::ops), requests.value(row, io::bytes),
                                                 requests.value(row, io::total_ns)});
    }
    using enum Column::Kind;
    return rows_table(rows, limit,
                      {stored_measure(both, 0, bytes),
                       stored_measure(both, 1, bytes),
                       stored_measure(both, 2, count),
                       stored_measure(both, 3, bytes),
                       {{"storage_wait_ms", milliseconds}, [](const Rows& all, std::size_t row, TimeRange) {
                            return Cell(static_cast<double>(all.value(row, 4)) / 1e6);
                        }}});
}

void add_section(Table& table, const char* name, const char* title, Table section) {
    section.name = name;
    section.title = title;
    table.sections.push_back(std::move(section));
}

// What the ledger charges it, on each link between the sites that it talked to.
Table links_section(const JobRows& job, const Rows& traffic, std::vector<std::string>& phrases) {
    using enum Column::Kind;
    const auto sites = regroup(traffic, {"local_site", "site"}, {});
    Table section;
    for (const auto& link : job.input.config.get<Network>().links) {
        const auto is_used = [&](const SitePair& pair) {
            return !regroup(sites, {}, {{"local_site", pair.from}, {"site", pair.to}}).empty() ||
                   !regroup(sites, {}, {{"local_site", pair.to}, {"site", pair.from}}).empty();
        };
        if (std::ranges::none_of(link.carries, is_used)) {
            continue;
        }
        const auto report = report_on(link_input(job.input, Detail::of_owners()), link, job.range, 0, LinkSeconds::all);
        const auto total = report.total();
        const auto own = static_cast<double>(regroup(total.entries, {}, job.where, report.fields).total(ledger::bytes));
        if (own > 0) {
            const bool is_routed = total.balance.is_routed();
            add_row(section, {{{"link"}, link.name},
                              {{"bytes", bytes}, static_cast<std::int64_t>(own)},
                              {{"share", share},
                               is_routed ? Cell(own / static_cast<double>(total.balance.attributed_bytes)) : Cell{}}});
            phrases.push_back(
                fmt::format("{} {} {}", format_bytes(own), is_routed ? "crossed" : "may have crossed", link.name));
        }
    }
    return section;
}

std::vector<Finding> findings_about(const JobRows& job) {
    auto findings = read_findings(job.input.history, {job.range.since, job.range.until + kMinute});
    std::erase_if(findings, [&](const Finding& finding) {
        return FindingOwners(finding, job.input.history, job.input.config).within(job.where).empty();
    });
    std::ranges::sort(findings, {}, &Finding::started_at);
    return findings;
}

// Adds who it is to the summary, and returns that in words.
std::string identify(Table& table, const JobRows& job) {
    std::map<std::string, Texts> names;
    const std::vector<std::string> fields{"job", "job_name", "account", "array", "cluster", "user", "group", "team"};
    for (const auto& rows : {job.traffic(fields).rows(), job.requests(fields).rows()}) {
        for (const auto& field : fields) {
            names[field].merge(texts_in(rows, field));
        }
    }
    // Slurm's own daemon works in a job's cgroup too.
    if (names["user"].size() > 1 && names["user"].erase("root") > 0) {
        auto own = job;
        own.where.push_back({"user", "root", true});
        names["group"] = own.names_in("group");
        names["team"] = own.names_in("team");
    }
    for (const auto& field : fields) {
        names[field].erase("");
        table.summary.push_back(
            {{field, Column::Kind::text, true}, names[field].empty() ? Cell{} : Cell(listed(names[field]))});
    }
    std::vector<std::string> details;
    for (const std::string field : {"job_name", "account", "cluster", "team"}) {
        if (!names[field].empty() && names[field] != Texts{std::string(kNoTeam)}) {
            details.push_back((field == "job_name" ? "" : field + " ") + listed(names[field]));
        }
    }
    const auto count = names["job"].size();
    const bool is_array = count > 1 && names["array"].size() == 1;
    if (is_array) {
        details.push_back(fmt::format("{} tasks", count));
    }
    const auto title = count == 1 ? "The job " + listed(names["job"])
                       : is_array ? "The array " + listed(names["array"])
                                  : "The jobs " + listed(names["job"]);
    return fmt::format("{} of {}{}", title, listed(names["user"]),
                       details.empty() ? "" : fmt::format(" ({})", join(details, ", ")));
}

std::string storage_in_words(const Rows& requests, TimeRange range, std::size_t hosts) {
    const auto ops = requests.total(io::ops);
    const auto waited_ns = static_cast<double>(requests.total(io::total_ns));
    if (requests.empty()) {
        return "No storage request of it was seen.";
    }
    auto text = fmt::format(
        "Its {} storage requests moved {}, and it waited {} for them", format_count(static_cast<double>(ops)),
        format_bytes(static_cast<double>(requests.total(io::bytes))), format_duration_ns(waited_ns));
    text += waited_ns > static_cast<double>(range.length() * kNsPerSecond) || hosts > 1
                ? ", counting each of those that ran at once."
                : ".";
    if (const auto failed = requests.total(io::failed); failed > 0) {
        text += fmt::format(" {} of them failed.", failed);
    }
    if (const auto oldest = requests.total(io::oldest_ns); oldest >= 2 * kNsPerSecond) {
        text += fmt::format(" One had no answer for at least {}. A wait counts only once it has ended.",
                            format_duration_ns(static_cast<double>(oldest)));
    }
    return text;
}

// A gap that touches either end may hide more of the job. Returns that in words.
std::string add_job_caveats(Table& table, const QueryInput& input, const Texts& hosts) {
    constexpr Seconds kTouches = 10;
    Query query = input.query;
    query.range = {std::max(query.range.since, table.range.since - kTouches),
                   std::min(query.range.until, table.range.until + kTouches)};
    query.where.clear();
    if (!hosts.empty()) {
        query.where.push_back({std::string(kHostKey), *hosts.begin(), false, {std::next(hosts.begin()), hosts.end()}});
    }
    Table caveats{.range = query.range};
    add_caveats(caveats, {query, input.history, input.config}, traffic::kSource);
    const auto blind = caveats.gaps;
    add_storage_caveats(caveats, {query, input.history, input.config});
    table.gaps = std::move(caveats.gaps);
    table.notes.insert(table.notes.end(), caveats.notes.begin(), caveats.notes.end());
    Texts unwatched;
    std::ranges::for_each(blind, [&](const Gap& gap) { unwatched.insert(gap.host); });
    unwatched.erase("");
    return unwatched.empty()
               ? ""
               : fmt::format(
                     " It may have done more: {} was not watched for some of that time, or just before or after it.",
                     listed(unwatched));
}

Texts hosts_without_storage(const JobRows& job, Texts hosts) {
    for (const auto& interval : storage_coverage(job.input.history, job.range, {})) {
        if (interval.range.overlaps(job.range)) {
            hosts.erase(interval.host);
        }
    }
    return hosts;
}

// By its id, then by the id without its kind, such as backup.service, and then by its name.
std::optional<JobRows> find_job(const QueryInput& input) {
    const Query& query = input.query;
    for (const auto& reading : {"job=" + query.subject, "job=*:" + query.subject, "job_name=" + query.subject}) {
        JobRows job{input, query.where, query.range};
        job.where.push_back(Condition::parse(reading));
        jobs::add_tasks(job.where, input.history, query.range);
        if (const auto active = job.active_range()) {
            job.range = *active;
            return job;
        }
        if (parse_number<std::uint64_t>(query.subject)) {
            break;
        }
    }
    return std::nullopt;
}

// A batch system uses its numbers again. Two clusters' jobs may both be meant, and of one cluster's the latest is.
void choose_among_namesakes(JobRows& job, std::vector<std::string>& notes) {
    const auto subject = printable(job.input.query.subject);
    if (const auto clusters = job.names_in("cluster"); clusters.size() > 1) {
        throw bad_input(fmt::format("the clusters {} each have a job {}", listed(clusters), subject),
                        fmt::format("choose one with --where cluster={}", *clusters.begin()));
    }
    const auto ids = job.names_in("job");
    const bool is_batch = std::ranges::all_of(ids, is_batch_job);
    for (const std::string field : {"user", "job_name"}) {
        auto names = job.names_in(field);
        std::erase_if(names, [&](const std::string& name) {
            return field == "user" && (name == "root" || name.starts_with('('));
        });
        std::map<Seconds, std::pair<std::string, TimeRange>> by_end;
        for (const auto& name : is_batch&& names.size() > 1 && (ids.size() == 1 || job.where.back().field == "job") &&
                                        job.where.back().names_values()
                                    ? names
                                    : Texts{}) {
            auto own = job;
            own.where.push_back({field, name});
            const auto range = own.active_range().value_or(job.range);
            by_end[range.until] = {name, range};
        }
        // Those that ran at the same time are one job, as with a setuid program.
        if (by_end.size() > 1 && std::next(by_end.rbegin())->first <= by_end.rbegin()->second.second.since) {
            job.range = by_end.rbegin()->second.second;
            notes.push_back(fmt::format("an earlier job was also called {}: move --until back to see it", subject));
        }
    }
}

Table answer_job(const QueryInput& input) {
    using enum Column::Kind;
    const Query& query = input.query;
    if (query.every > 0 || !query.by.empty()) {
        throw bad_input("job gives one summary, and takes no --by or --every",
                        "use `inquest who` or `inquest io` with --where job=ID");
    }
    check_fields({}, query.where, job_query().fields);
    auto found = find_job(input);
    if (!found) {
        Table table{.title = fmt::format("No traffic or storage request of the job {} is known in this range.",
                                         printable(query.subject)),
                    .range = query.range};
        table.notes.emplace_back(
            "`inquest who --by job,job_name` lists the jobs that are; an agent may need a minute to report");
        add_job_caveats(table, input, {});
        return table;
    }
    JobRows& job = *found;
    std::vector<std::string> notes;
    choose_among_namesakes(job, notes);
    const auto traffic = without_host_traffic(job.traffic({"host", "program", "local_site", "site"}).rows(),
                                              {"host", "program", "local_site", "site"});
    const auto requests = job.requests({"host", "protocol", "server", "mount", "op"}).rows();
    const auto hosts = job.names_in(std::string(kHostKey));
    const auto blind_hosts = hosts_without_storage(job, hosts);
    const bool knows_storage = blind_hosts.size() < hosts.size();
    auto table = hosts_table(traffic, requests, query.limit);
    table.notes = std::move(notes);
    for (auto& row : table.rows) {
        if (const auto* host = std::get_if<std::string>(row.data()); host != nullptr && blind_hosts.contains(*host)) {
            std::fill(row.begin() + static_cast<std::ptrdiff_t>(table.column("ops")), row.end(), Cell{});
        }
    }
    table.range = job.range;
    const auto who = identify(table, job);

    const auto amount = [](const Rows& rows, std::size_t measure) {
        return static_cast<std::int64_t>(rows.total(measure));
    };
    table.summary.insert(table.summary.end(),
                         {{{"hosts", count, true}, std::ssize(hosts)},
                          {{"sent_bytes", bytes, true}, amount(traffic, traffic::sent_bytes)},
                          {{"received_bytes", bytes, true}, amount(traffic, traffic::received_bytes)},
                          {{"ops", count, true}, knows_storage ? Cell(amount(requests, io::ops)) : Cell{}},
                          {{"storage_bytes", bytes, true}, knows_storage ? Cell(amount(requests, io::bytes)) : Cell{}},
                          {{"storage_wait_ms", milliseconds, true},
                           knows_storage ? Cell(static_cast<double>(requests.total(io::total_ns)) / 1e6) : Cell{}}});
    add_section(table, "traffic", "Its traffic, by the site at the other end:",
                rows_table(regroup(traffic, {"site", "program"}, {}), query.limit,
                           {stored_measure(traffic::dataset(), traffic::sent_bytes, bytes),
                            stored_measure(traffic::dataset(), traffic::received_bytes, bytes)}));
    std::vector<std::string> crossings;
    add_section(table, "links", "What it is charged on each link, and its share of what agents saw there meanwhile:",
                links_section(job, traffic, crossings));
    add_section(
        table, "storage", "Its storage requests:",
        rows_table(regroup(requests, {"protocol", "server", "mount", "op"}, {}), query.limit,
                   {stored_measure(io::requests(), io::ops, count), stored_measure(io::requests(), io::bytes, bytes),
                    stored_measure(io::requests(), io::failed, count, requests.total(io::failed) == 0),
                    mean_ms_column("mean_ms", io::total_ns, io::ops)}));
    const auto findings = findings_about(job);
    add_section(table, "findings", "Findings that blame it or hurt it:", findings_table(findings));

    table.title = fmt::format(
        "{} was seen on {}, over a span of {}. It sent {} and received {}{}. {}{}{}", who, listed(hosts),
        format_seconds(job.range.length()), format_bytes(static_cast<double>(traffic.total(traffic::sent_bytes))),
        format_bytes(static_cast<double>(traffic.total(traffic::received_bytes))),
        crossings.empty() ? "" : "; " + join(crossings, ", and "),
        knows_storage ? storage_in_words(requests, job.range, hosts.size()) + " " : "",
        blind_hosts.empty() ? "" : fmt::format("Storage was not watched on {}. ", listed(blind_hosts)),
        findings.empty()       ? "No finding concerns it."
        : findings.size() == 1 ? "One finding concerns it."
                               : fmt::format("{} findings concern it.", findings.size()));
    table.title += add_job_caveats(table, input, hosts);
    if (job.range.since <= query.range.since) {
        table.notes.emplace_back(
            "it was active at the start of the range, so it may have done more before: move --since back");
    }
    return table;
}

}  // namespace

QueryKind job_query() {
    return {.name = "job",
            .summary = "One job's traffic, storage, hosts and findings, and how long it waited for storage",
            .subject = "ID",
            .fields = {"job", "cluster", "account", "job_name", "user", "uid", "host"},
            .lacks = {"by", "every"},
            .can_be_limited = true,
            .usual_range = [](Query& query) { return last_days(query, 30); },
            .usual_since = "30d",
            .answer = answer_job};
}

}  // namespace inquest
