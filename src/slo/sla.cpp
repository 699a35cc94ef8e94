#include "slo/sla.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"
#include "core/select.h"
#include "core/tabulate.h"
#include "core/unmatched.h"
#include "io/query/episodes.h"
#include "io/query/storage.h"
#include "io/query/view.h"
#include "links/model/settings.h"
#include "slo/attainment.h"
#include "teams/tenants.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using SlaFields = std::map<std::string, std::string>;

SlaFields fields_of(const SlaConfig& sla, const std::string& subject) {
    return {{"sla", sla.name},
            {"subject", subject},
            {"tenant", sla.link.empty() ? subject : ""},
            {"service", sla.link.empty() ? "" : subject},
            {"link", sla.link},
            {"objective", objective_text(sla)}};
}

std::optional<double> share_met(const Attainment& attainment) {
    const Seconds owed = attainment.of(Verdict::met) + attainment.of(Verdict::breach);
    return owed > 0 ? std::optional(static_cast<double>(attainment.of(Verdict::met)) / static_cast<double>(owed))
                    : std::nullopt;
}

Cell minutes(Seconds seconds) {
    return static_cast<double>(seconds) / kMinute;
}

void add_seconds(Attainment& sum, const Attainment& more) {
    for (std::size_t i = 0; i < kVerdicts; ++i) {
        sum.seconds[i] += more.seconds[i];
    }
    sum.served += more.served;
    sum.failed += more.failed;
}

// The worst first. Past the limit, the rest is one (other) row.
void fill_attainment_rows(Table& table, const std::map<std::vector<std::string>, Attainment>& sums, std::size_t limit) {
    std::vector<std::pair<std::vector<std::string>, Attainment>> rows(sums.begin(), sums.end());
    std::stable_sort(rows.begin(), rows.end(), [](const auto& a, const auto& b) {
        return share_met(a.second).value_or(2) < share_met(b.second).value_or(2);
    });
    if (limit > 0 && rows.size() > limit) {
        auto& [key, rest] = rows[limit];
        std::fill(key.begin(), key.end(), kOther);
        for (std::size_t i = limit + 1; i < rows.size(); ++i) {
            add_seconds(rest, rows[i].second);
        }
        rows.resize(limit + 1);
    }
    table.columns.push_back({"attainment", Column::Kind::share});
    for (const char* name : {"met", "breach", "idle", "over_limit", "unknown"}) {
        table.columns.push_back({fmt::format("{}_minutes", name), Column::Kind::count});
    }
    const bool any_failed = std::ranges::any_of(rows, [](const auto& row) { return row.second.failed > 0; });
    table.columns.push_back({"availability", Column::Kind::share, !any_failed});
    for (const auto& [key, attainment] : rows) {
        auto& cells = table.rows.emplace_back();
        for (const auto& text : key) {
            cells.push_back(text.empty() ? Cell{} : Cell(text));
        }
        const auto share = share_met(attainment);
        cells.push_back(share ? Cell(*share) : Cell{});
        std::transform(attainment.seconds.begin(), attainment.seconds.end(), std::back_inserter(cells), minutes);
        const auto requests = static_cast<double>(attainment.served + attainment.failed);
        cells.push_back(requests > 0 ? Cell(static_cast<double>(attainment.served) / requests) : Cell{});
    }
}

void keep_latest_breaches(Table& breaches, std::size_t limit) {
    std::stable_sort(breaches.rows.begin(), breaches.rows.end(),
                     [](const auto& a, const auto& b) { return a[2] > b[2]; });
    if (limit > 0 && breaches.rows.size() > limit) {
        breaches.notes.push_back(fmt::format("{} earlier breaches are left out", breaches.rows.size() - limit));
        breaches.rows.resize(limit);
    }
}

// Each diagnosis reads history of its own, so only the latest breaches get one.
void add_causes(Table& breaches, const QueryInput& input) {
    constexpr std::size_t kMostDiagnosed = 20;
    std::size_t of_storage = 0;
    breaches.columns.insert(breaches.columns.end(), {{"state", Column::Kind::text, true}, {"cause"}});
    for (auto& row : breaches.rows) {
        const auto& sla = *std::ranges::find(input.config.get<Slas>(), std::get<std::string>(row[0]), &SlaConfig::name);
        std::string state;
        if (sla.link.empty() && ++of_storage <= kMostDiagnosed) {
            auto where = conditions_of(sla.match);
            where.push_back({std::string(kTenantField), std::get<std::string>(row[1])});
            auto episodes =
                io::study(input.history, input.config, where, {std::get<Seconds>(row[2]), std::get<Seconds>(row[3])})
                    .episodes;
            std::erase_if(episodes, [](const io::Episode& each) { return each.state == rpc::kLockWait; });
            state = episodes.empty() ? "" : episodes.front().state;
        }
        row.insert(row.end(), {key_cell({}, state), key_cell({}, io::cause_of(state))});
    }
    if (of_storage > kMostDiagnosed) {
        breaches.notes.push_back(fmt::format(
            "only the latest {} breaches have their cause; `inquest why` gives the others'", kMostDiagnosed));
    }
}

void check_configured_names(const QueryInput& input) {
    const auto check = [&](const char* field, const auto& sections) {
        std::vector<std::string> names;
        std::ranges::transform(sections, std::back_inserter(names), [](const auto& each) { return each.name; });
        check_values(input.query.where, field, names);
    };
    check("sla", input.config.get<Slas>());
    check("link", input.config.get<Network>().links);
    check("service", input.config.get<Network>().services);
}

// The conditions that choose among the tenants of storage.
std::vector<Condition> on_tenants(std::vector<Condition> where) {
    std::erase_if(where, [](const Condition& each) { return each.field != "tenant" && each.field != "subject"; });
    std::ranges::for_each(where, [](Condition& each) { each.field = kTenantField; });
    return where;
}

// Those that an SLA may be about, whatever the query's conditions.
Texts tenants_with_an_sla(const QueryInput& input) {
    auto tenants = texts_of_requests(input, std::string(kTenantField));
    std::erase_if(tenants, [&](const std::string& tenant) {
        return std::ranges::none_of(input.config.get<Slas>(), [&](const SlaConfig& sla) {
            auto match = sla.match;
            std::erase_if(match.fields, [](const Match::Field& field) { return field.name != kTenantField; });
            return sla.link.empty() && match.accepts([&](const std::string&) { return tenant; });
        });
    });
    return tenants;
}

Table answer_sla(const QueryInput& input) {
    const Query& query = input.query;
    if (query.every > 0) {
        throw bad_input("an SLA report is not a series", "leave out --every: the breaches are listed with their times");
    }
    const bool is_limited = input.history.limit() != nullptr;
    if (query.by == std::vector<std::string>{"server"}) {
        if (is_limited) {
            throw bad_input("a server's headroom depends on all its tenants, so a limited reader cannot ask for it");
        }
        return answer_for_one_protocol(input, rank_servers);
    }
    check_fields(query.by, query.where, {"sla", "subject", "tenant", "service", "link"});
    if (!is_limited) {
        check_configured_names(input);
    }
    const auto by = query.by.empty()
                        ? std::vector<std::string>{"sla", "subject", "tenant", "service", "link", "objective"}
                        : query.by;
    Table table{.range = query.range};
    for (const auto& field : by) {
        const bool repeats_subject = field == "tenant" || field == "service" || field == "link";
        table.columns.push_back({field, Column::Kind::text, query.by.empty() && repeats_subject});
    }
    Table breaches{
        .name = "breaches",
        .title = "Breaches",
        .columns = {{"sla"}, {"subject"}, {"since", Column::Kind::time}, {"until", Column::Kind::time}, {"reason"}}};

    std::map<std::vector<std::string>, Attainment> sums;
    Attainment total;
    std::map<std::string, Texts> judged;
    for (const auto& sla : input.config.get<Slas>()) {
        const auto outcome =
            judge_sla(input.history, input.config, sla, query.range, query.now, on_tenants(query.where));
        if (!is_limited || !outcome.subjects.empty()) {
            table.notes.insert(table.notes.end(), outcome.notes.begin(), outcome.notes.end());
        }
        for (const auto& [subject, attainment] : outcome.subjects) {
            const auto fields = fields_of(sla, subject);
            for (const auto& condition : query.where) {
                judged[condition.field].insert(fields.at(condition.field));
            }
            if (!std::all_of(query.where.begin(), query.where.end(), [&](const Condition& condition) {
                    return condition.accepts(fields.at(condition.field));
                })) {
                continue;
            }
            std::vector<std::string> key(by.size());
            std::transform(by.begin(), by.end(), key.begin(), [&](const auto& field) { return fields.at(field); });
            add_seconds(sums[key], attainment);
            add_seconds(total, attainment);
            for (const auto& breach : attainment.breaches) {
                breaches.rows.push_back({sla.name, subject, breach.range.since, breach.range.until, breach.reason()});
            }
        }
    }
    fill_attainment_rows(table, sums, query.limit);
    note_unmatched(table, query.where, !sums.empty(), [&](const std::string& field) {
        if (sums.empty() && (field == "tenant" || field == "subject")) {
            judged[field].merge(tenants_with_an_sla(input));
        }
        return judged[field];
    });
    table.summary = {{{"breach_minutes", Column::Kind::count}, minutes(total.of(Verdict::breach))},
                     {{"unknown_minutes", Column::Kind::count}, minutes(total.of(Verdict::unknown))}};
    if (!breaches.rows.empty()) {
        keep_latest_breaches(breaches, query.limit);
        add_causes(breaches, input);
        table.sections.push_back(std::move(breaches));
    }

    const auto& slas = input.config.get<Slas>();
    const auto on_links = std::count_if(slas.begin(), slas.end(), [](const auto& sla) { return !sla.link.empty(); });
    if (on_links < std::ssize(slas)) {
        add_storage_caveats(table, input);
    }
    if (on_links > 0) {
        add_caveats(table, input, traffic::kSource);
    }
    if (slas.empty()) {
        table.notes.emplace_back("the configuration has no [[sla]]");
    }
    return table;
}

}  // namespace

QueryKind sla_query() {
    return {.name = "sla",
            .summary = "Whether each SLA was kept; with --by server, the servers by headroom",
            .fields = {"sla", "subject", "tenant", "service", "link", "server"},
            .can_be_limited = true,
            .answer = answer_sla};
}

}  // namespace inquest
