#include "people/finding_owners.h"

#include <algorithm>

#include "core/limit.h"
#include "io/query/view.h"
#include "teams/owner_fields.h"
#include "teams/tenants.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using Role = FindingOwners::Party::Role;

std::vector<std::string> keys_of_users() {
    return {"host", "user", "uid", "program", "job"};
}

std::vector<std::string> keys_of_tenants() {
    return {"host", "user", "uid", "program", "job", "tenant", "server"};
}

// Whether one row of `part`, a sum of some of the party's rows, shares in what the party did or suffered.
bool takes_part(const FindingOwners::Party& party, const Rows& part, std::size_t row) {
    const auto all = regroup(party.rows, {}, {});
    if (party.tenant.empty() || party.role != Role::hurt) {
        return 4 * part.weight(row) >= all.weight(0);
    }
    const auto mean_ns = [](const Rows& rows, std::size_t at) {
        return static_cast<double>(rows.value(at, io::total_ns)) /
               static_cast<double>(std::max<std::uint64_t>(1, rows.value(at, io::ops)));
    };
    const auto is_stuck = [](const Rows& rows, std::size_t at) {
        return rows.value(at, io::oldest_ns) >= kNsPerSecond;
    };
    if (party.kind == "errors" && all.value(0, io::failed) > 0) {
        return part.value(row, io::failed) > 0;
    }
    if ((party.kind == "stuck" || party.kind == "lock-wait") && is_stuck(all, 0)) {
        return is_stuck(part, row);
    }
    return 2 * mean_ns(part, row) >= mean_ns(all, 0) || is_stuck(part, row) || part.value(row, io::failed) > 0;
}

std::vector<Evidence> entries_in(const Evidence& evidence, const char* name) {
    return evidence.contains(name) && evidence[name].is_array() ? evidence[name].get<std::vector<Evidence>>()
                                                                : std::vector<Evidence>{};
}

std::vector<std::string> named(const Finding& finding, const std::string& field) {
    const auto found = finding.about.find(field);
    return found != finding.about.end() ? found->second : std::vector<std::string>{};
}

Condition any_of(const char* field, const std::set<std::string>& names) {
    return {field, *names.begin(), false, {std::next(names.begin()), names.end()}};
}

// The rows that have what the entry says in these keys. If there are none, one row with just that.
Rows rows_like(const Rows& all, const Evidence& entry) {
    std::vector<Filter> filters;
    std::vector<std::string> texts;
    for (const auto& key : all.keys()) {
        texts.push_back(text_in(entry, key.c_str()));
        if (entry.contains(key)) {
            filters.push_back({key, {texts.back()}});
        }
    }
    Rows own(all.dataset(), all.keys());
    own.merge(all, {}, filters);
    if (own.empty()) {
        own.row(std::vector<std::string_view>(texts.begin(), texts.end()));
    }
    return own;
}

}  // namespace

std::string text_in(const Evidence& object, const char* name) {
    return object.contains(name) && object[name].is_string() ? object[name].get<std::string>() : "";
}

FindingOwners::FindingOwners(const Finding& finding, const History& history, const Config& config)
    : history_(whole_of(history)),
      config_(config),
      range_{
          std::max<Seconds>(0, std::min(finding.started_at, finding.detected_at) - kMinute),
          std::clamp(finding.ended_at.value_or(kAllTime.until), finding.detected_at, finding.detected_at + kHour) + 1},
      of_users_(limit_fields(history_, config, range_, keys_of_users())),
      of_tenants_(limit_fields(history_, config, range_, keys_of_tenants())) {
    const auto evidence = Evidence::parse(finding.evidence);
    add_users(finding, evidence);
    add_tenants(finding, evidence);
}

void FindingOwners::add_users(const Finding& finding, const Evidence& evidence) {
    std::vector<std::pair<Role, Evidence>> entries;
    if (evidence.contains("caused_by") && evidence["caused_by"].is_object()) {
        entries.emplace_back(Role::cause, evidence["caused_by"]);
    } else {
        std::ranges::for_each(entries_in(evidence, "grew"),
                              [&](const Evidence& each) { entries.emplace_back(Role::grew, each); });
    }
    const auto hurt = entries_in(evidence, "hurt");
    std::ranges::for_each(hurt, [&](const Evidence& each) { entries.emplace_back(Role::hurt, each); });
    for (const auto& user : named(finding, "user")) {
        if (std::ranges::none_of(hurt, [&](const Evidence& each) { return text_in(each, "user") == user; })) {
            entries.emplace_back(Role::hurt, Evidence{{"user", user}});
        }
    }
    std::erase_if(entries, [](const auto& each) { return text_in(each.second, "user").empty(); });
    if (entries.empty()) {
        return;
    }
    std::set<std::string> users;
    std::ranges::for_each(entries, [&](const auto& each) { users.insert(text_in(each.second, "user")); });
    const auto all =
        select(history_, {&traffic::dataset(), range_, 0, keys_of_users(), {any_of("user", users)}}).rows();
    for (const auto& [role, entry] : entries) {
        parties_.push_back({role, text_in(entry, "user"), "", entry, rows_like(all, entry)});
    }
}

void FindingOwners::add_tenants(const Finding& finding, const Evidence& evidence) {
    std::vector<std::pair<Role, Evidence>> entries;
    for (const auto& tenant : named(finding, "tenant")) {
        entries.emplace_back(Role::hurt, Evidence{{"tenant", tenant}});
    }
    std::ranges::for_each(entries_in(evidence, "neighbours"),
                          [&](const Evidence& each) { entries.emplace_back(Role::grew, each); });
    std::erase_if(entries, [](const auto& each) { return text_in(each.second, "tenant").empty(); });
    if (entries.empty()) {
        return;
    }
    std::set<std::string> tenants;
    std::ranges::for_each(entries, [&](const auto& each) { tenants.insert(text_in(each.second, "tenant")); });
    const auto all = select_requests(history_, config_,
                                     {.range = range_, .by = keys_of_tenants(), .where = {any_of("tenant", tenants)}})
                         .rows();
    for (const auto& [role, entry] : entries) {
        // A tenant's other servers and hosts may be another team's, and well.
        std::vector<Filter> place;
        for (const char* field : {"server", "host"}) {
            if (const auto names = named(finding, field);
                role == Role::hurt && !names.empty() && names.size() < Finding::kMaxNames) {
                place.push_back({field, names});
            }
        }
        Rows there(all.dataset(), all.keys());
        there.merge(all, {}, place);
        parties_.push_back({role, "", text_in(entry, "tenant"), entry, rows_like(there, entry), finding.kind});
    }
}

std::vector<FindingOwners::Party> FindingOwners::within(const std::vector<Condition>& where) const {
    std::vector<Party> own;
    for (const auto& party : parties_) {
        if (const auto sum = regroup(party.rows, {}, where, fields_for(party));
            !sum.empty() && takes_part(party, sum, 0)) {
            own.push_back({party.role, party.user, party.tenant, party.entry,
                           regroup(party.rows, party.rows.keys(), where, fields_for(party)), party.kind,
                           20 * sum.weight(0) >= 19 * regroup(party.rows, {}, {}).weight(0)});
        }
    }
    return own;
}

std::set<std::string> FindingOwners::names_in(const std::string& field, const std::vector<Condition>& where) const {
    std::set<std::string> names;
    for (const auto& party : parties_) {
        const auto rows = regroup(party.rows, {field}, where, fields_for(party));
        for (std::size_t row = 0; row < rows.size(); ++row) {
            if (takes_part(party, rows, row)) {
                names.emplace(rows.key(row, 0));
            }
        }
    }
    return names;
}

void add_owner_names(Finding& finding, const std::vector<std::string>& fields, const History& history,
                     const Config& config) {
    const FindingOwners owners(finding, history, config);
    for (const auto& field : fields) {
        // One user or tenant may work for several teams.
        for (const auto& name :
             owners.names_in(field, history.limit() != nullptr ? history.limit()->where : std::vector<Condition>{})) {
            finding.concerns(field, name);
        }
    }
}

}  // namespace inquest
