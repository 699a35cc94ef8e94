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

bool weighs_enough(const FindingOwners::Party& party, std::uint64_t weight) {
    std::uint64_t all = 0;
    for (std::size_t row = 0; row < party.rows.size(); ++row) {
        all += party.rows.weight(row);
    }
    return !party.tenant.empty() || 4 * weight >= all;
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
        if (!texts.emplace_back(text_in(entry, key.c_str())).empty() && key != "program") {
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
        parties_.push_back({role, "", text_in(entry, "tenant"), entry, rows_like(there, entry)});
    }
}

std::vector<FindingOwners::Party> FindingOwners::within(const std::vector<Condition>& where) const {
    std::vector<Party> own;
    for (const auto& party : parties_) {
        if (const auto sum = regroup(party.rows, {}, where, fields_for(party));
            !sum.empty() && weighs_enough(party, sum.weight(0))) {
            own.push_back({party.role, party.user, party.tenant, party.entry,
                           regroup(party.rows, party.rows.keys(), where, fields_for(party))});
        }
    }
    return own;
}

std::set<std::string> FindingOwners::names_in(const std::string& field, const std::vector<Condition>& where) const {
    std::set<std::string> names;
    for (const auto& party : parties_) {
        const auto rows = regroup(party.rows, {field}, where, fields_for(party));
        for (std::size_t row = 0; row < rows.size(); ++row) {
            if (weighs_enough(party, rows.weight(row))) {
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
