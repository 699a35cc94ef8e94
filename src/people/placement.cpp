#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"
#include "base/units.h"
#include "core/tabulate.h"
#include "core/unmatched.h"
#include "identity/job.h"
#include "io/query/view.h"
#include "links/query/link_tables.h"
#include "people/queries.h"
#include "people/reread_files.h"
#include "teams/owner_fields.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

// Less is a log-in or a look-up, and no data.
constexpr std::int64_t kLeastReadBytes = 1'000'000;

// The runs of one job at one site. A job without a name recurs only under the same id, as a systemd unit does.
struct Work {
    std::string user, name, account, cluster, site;

    auto operator<=>(const Work&) const = default;
};

struct Exchange {
    std::int64_t read_bytes = 0;  // Received on connections that it did not accept.
    std::int64_t bytes = 0;       // All, in both directions.
};

struct Runs {
    std::set<std::string> jobs;
    std::set<std::string> runs;               // An array is one.
    std::map<std::string, Exchange> by_site;  // At the other end.
};

struct Move {
    Work work;
    std::string job;
    std::optional<std::int64_t> runs;  // Each run of a unit, a container or a VM has the same id.
    std::string data_site;
    std::int64_t read_bytes = 0;
    std::int64_t left_bytes = 0;  // With the site that it would leave.
    std::int64_t saving = 0;
};

using RunsByWork = std::map<Work, Runs>;

// Of the hosts of each batch job, by its cluster and id.
using JobAddresses = std::set<std::tuple<std::string, std::string, std::string>>;

std::string_view far_site(const Rows& rows, std::size_t row, const SiteMap& sites) {
    if (!rows.has_key("peer")) {
        return rows.key(row, "site");
    }
    const auto on_wire = rows.key(row, "wire_peer");
    return sites.site_of(on_wire.empty() ? rows.key(row, "peer") : on_wire, rows.key(row, "site"));
}

// Whether today's configuration puts every peer where its agent did.
bool has_todays_sites(const QueryInput& input, const SiteMap& sites) {
    const auto rows =
        input.history.scan({&traffic::dataset(), input.query.range, {"site", "peer", "wire_peer"}}).rows();
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (far_site(rows, row, sites) != rows.key(row, "site")) {
            return false;
        }
    }
    return true;
}

// To refine, it leaves out what a job's hosts send to each other: that would move with them. Peers make many rows, so
// they are read only where they are needed.
RunsByWork read_work(const QueryInput& input, const SiteMap& sites, JobAddresses& own_addresses,
                     const RunsByWork* to_refine) {
    Selection selection{
        &traffic::dataset(),
        input.query.range,
        0,
        {"user", "job", "job_name", "account", "array", "cluster", "host", "local_site", "site", "opened"},
        input.query.where};
    if (to_refine != nullptr || !has_todays_sites(input, sites)) {
        selection.by.insert(selection.by.end(), {"peer", "wire_peer"});
    }
    if (to_refine != nullptr) {
        std::set<std::string> users;
        for (const auto& [work, runs] : *to_refine) {
            users.insert(work.user);
        }
        selection.where.push_back({"user", *users.begin(), false, {std::next(users.begin()), users.end()}});
    }
    const auto rows = select_by_owner(input.history, input.config, selection).rows();
    RunsByWork all;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const auto key = [&](const char* name) { return std::string(rows.key(row, name)); };
        const auto job = key("job");
        const auto site = sites.site_of_host(key("host"), key("local_site"));
        const Work work{key("user"), key("job_name").empty() ? job : key("job_name"), key("account"), key("cluster"),
                        site.empty() ? key("local_site") : site};
        // A log-in session is no work that could be sent elsewhere.
        if (job.empty() || job.starts_with('(') || job.starts_with("unit:session-") ||
            traffic::stays_on_host(key("site")) ||
            (to_refine != nullptr &&
             (!to_refine->contains(work) || own_addresses.contains({work.cluster, job, key("peer")})))) {
            continue;
        }
        Runs& runs = all[work];
        runs.jobs.insert(job);
        for (const auto& address :
             to_refine == nullptr && is_batch_job(job) ? sites.addresses_of(key("host")) : std::vector<std::string>{}) {
            own_addresses.emplace(work.cluster, job, address);
        }
        runs.runs.insert(key("array").empty() ? job : key("array"));
        const auto received = static_cast<std::int64_t>(rows.value(row, traffic::received_bytes));
        Exchange& exchange = runs.by_site[std::string(far_site(rows, row, sites))];
        exchange.read_bytes += key("opened") == "no" ? 0 : received;
        exchange.bytes += received + static_cast<std::int64_t>(rows.value(row, traffic::sent_bytes));
    }
    return all;
}

// To the site that it has read most from. Its traffic with third sites would cross as before.
std::optional<Move> move_of(const Work& work, const Runs& runs, const SiteMap& sites) {
    Move move{work, runs.jobs.size() == 1 ? *runs.jobs.begin() : ""};
    if (work.name != move.job || is_batch_job(move.job)) {
        move.runs = std::ssize(runs.runs);
    }
    for (const auto& [site, exchange] : runs.by_site) {
        move.left_bytes += site == work.site ? exchange.bytes : 0;
        if (sites.are_apart(site, work.site) && exchange.read_bytes > move.read_bytes) {
            move.data_site = site;
            move.read_bytes = exchange.read_bytes;
            move.saving = exchange.bytes;
        }
    }
    // Acknowledgements of an upload are received too.
    const bool reads = move.read_bytes >= kLeastReadBytes && 10 * move.read_bytes >= move.saving;
    move.saving -= move.left_bytes;
    return reads ? std::optional(move) : std::nullopt;
}

std::vector<Move> moves_worth_making(const QueryInput& input, const SiteMap& sites) {
    JobAddresses own_addresses;
    auto far = read_work(input, sites, own_addresses, nullptr);
    std::erase_if(far, [&](const auto& each) { return !move_of(each.first, each.second, sites); });
    std::vector<Move> moves;
    for (const auto& [work, runs] : far.empty() ? far : read_work(input, sites, own_addresses, &far)) {
        if (auto move = move_of(work, runs, sites); move && move->saving > 0) {
            moves.push_back(std::move(*move));
        }
    }
    std::ranges::stable_sort(moves, std::greater{}, &Move::saving);
    return moves;
}

std::string headline(const Move& move) {
    const auto bytes = [](std::int64_t amount) { return format_bytes(static_cast<double>(amount)); };
    return fmt::format(
        "{} of {} ran {}in {}, and read {} from {}. Running it there would have saved {} between the sites{}.",
        move.work.name, move.work.user,
        !move.runs       ? ""
        : move.runs == 1 ? "once "
                         : fmt::format("{} times ", *move.runs),
        move.work.site, bytes(move.read_bytes), move.data_site, bytes(move.saving),
        20 * move.left_bytes > move.saving
            ? fmt::format(", after the {} that it exchanges with {} itself", bytes(move.left_bytes), move.work.site)
            : "");
}

Table answer_placement(const QueryInput& input) {
    using enum Column::Kind;
    const Query& query = input.query;
    if (query.every > 0 || !query.by.empty()) {
        throw bad_input("placement has one row for each job and site, and takes no --by or --every");
    }
    check_fields({}, query.where, placement_query().fields);
    const SiteMap sites(input.history, input.config.get<Network>(), query.range);
    Table table{.range = query.range, .columns = {{"job_name"}}};
    check_owner_filters(table, input);
    auto moves = moves_worth_making(input, sites);
    table.title = !moves.empty() ? headline(moves.front())
                  : input.config.get<Network>().sites.entries().empty()
                      ? "The configuration has no [sites], so nothing is known to be far."
                      : "No job that agents saw would have saved traffic by running at another site.";
    if (query.limit > 0 && moves.size() > query.limit) {
        table.notes.push_back(
            fmt::format("{} more jobs are left out; --limit 0 lists all", moves.size() - query.limit));
        moves.resize(query.limit);
    }
    for (const auto& move : moves) {
        const auto named = [](const std::string& name) { return key_cell({}, name); };
        const Work& work = move.work;
        add_row(table, {{{"job_name"}, work.name},
                        {{"job", text, true}, named(move.job)},
                        {{"user"}, work.user},
                        {{"account"}, named(work.account)},
                        {{"cluster", text, true}, named(work.cluster)},
                        {{"runs", count}, optional_cell(move.runs)},
                        {{"site"}, work.site},
                        {{"data_site"}, move.data_site},
                        {{"link"}, named(sites.links_between(move.data_site, work.site))},
                        {{"read_bytes", bytes}, move.read_bytes},
                        {{"local_bytes", bytes}, move.left_bytes},
                        {{"saving_bytes", bytes}, move.saving}});
    }
    add_reread_files(table, input, sites);
    note_unmatched_owners(table, input, traffic::dataset(), query.where,
                          !moves.empty() || has_rows(select_requests(input.history, input.config,
                                                                     {.range = query.range, .where = query.where})));
    add_caveats(table, input, traffic::kSource);
    return table;
}

}  // namespace

QueryKind placement_query() {
    return {.name = "placement",
            .summary =
                "Work that ran far from its data, files that cross a link again and again, and what moving them saves",
            .fields = with_owner_fields({"host", "user", "uid", "program", "job"}),
            .lacks = {"by", "every"},
            .can_be_limited = true,
            .usual_range = [](Query& query) { return last_days(query, 7); },
            .usual_since = "7d",
            .answer = answer_placement};
}

}  // namespace inquest
