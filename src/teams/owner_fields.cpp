#include "teams/owner_fields.h"

#include <algorithm>
#include <array>
#include <memory>

#include <fmt/core.h>

#include "core/job_data.h"
#include "core/limit.h"
#include "core/unmatched.h"
#include "teams/job_facts.h"
#include "teams/teams.h"
#include "teams/tenants.h"
#include "teams/workload_name.h"

namespace inquest {
namespace {

constexpr auto kOwnerFields =
    std::to_array<std::string_view>({"job_name", "account", "array", "cluster", "group", "team"});

// A longer list would cost a store more than it saves.
constexpr std::size_t kMostJobsInFilter = 1000;

// Each costs a scan. With more, what changed within the range is unknown.
constexpr std::size_t kMostChanges = 32;

using Sources = std::optional<std::vector<Filter>>;

std::string JobFacts::Job::* member_for(std::string_view field) {
    using Job = JobFacts::Job;
    return field == "job_name"  ? &Job::name
           : field == "account" ? &Job::account
           : field == "array"   ? &Job::array
           : field == "cluster" ? &Job::cluster
                                : nullptr;
}

bool is_dropped(std::string_view text) {
    return text == kOther || text == kOverflow;
}

class Owners {
public:
    Owners(const History& history, const Config& config, TimeRange range, std::vector<std::string> keys)
        : during(range), history_(whole_of(history)), config_(config), range_(range), keys_(std::move(keys)) {}

    const JobFacts& facts() { return facts_ ? *facts_ : facts_.emplace(history_, range_); }

    const UserGroups& memberships() { return memberships_ ? *memberships_ : memberships_.emplace(history_, range_); }

    bool has_key(std::string_view key) const { return std::ranges::count(keys_, key) > 0; }

    std::vector<std::string> needs(std::string_view field) const {
        std::vector<std::string> all{"user"};
        if (field == kTeamField) {
            for (const auto& team : config_.get<Teams>()) {
                for (const auto& each : team.match.fields) {
                    std::ranges::copy(needs(each.name == "group" ? kAllGroups : each.name), std::back_inserter(all));
                }
            }
        } else if (has_key(field)) {
            all.emplace_back(field);
        } else if (field == kTenantField) {
            all = tenant_field(config_, keys_).needs;
        } else if (field == "group" && has_key(kAllGroups)) {
            all.emplace_back(kAllGroups);
        } else {
            all.insert(all.end(), {"host", "uid", member_for(field) != nullptr ? "job" : "uid"});
        }
        std::ranges::sort(all);
        all.erase(std::unique(all.begin(), all.end()), all.end());
        return all;
    }

    std::string text(std::string_view field, const Rows& rows, std::size_t row) {
        if (has_key(field)) {
            return std::string(rows.key(row, field));
        }
        const auto user = rows.key(row, "user");
        if (user.starts_with('(')) {
            return std::string(user);
        }
        if (field == kTenantField) {
            return tenant_of(config_.get<Tenants>(), rows, row);
        }
        if (field == kTeamField) {
            return team_of(rows, row);
        }
        if (field == "group") {
            const auto all = text(kAllGroups, rows, row);
            return all.substr(0, all.find(':'));
        }
        if (field == kAllGroups) {
            return memberships().groups_of(rows.key(row, kHostKey), rows.key(row, "uid"), user, during);
        }
        return of_job(field, rows, row);
    }

    Sources sources(std::string_view field, const Filter& wanted) {
        if (wanted.accepts("") || std::ranges::any_of(wanted.values, [](const auto& each) { return each[0] == '('; }) ||
            std::ranges::any_of(wanted.prefixes, [](const auto& each) { return each[0] == '('; })) {
            return std::nullopt;
        }
        if (has_key(field)) {
            return std::vector{Filter{std::string(field), wanted.values, wanted.prefixes}};
        }
        if (field == kTeamField) {
            return sources_of_teams(wanted);
        }
        if (member_for(field) == nullptr) {
            return std::nullopt;
        }
        const auto names = facts().jobs_with(member_for(field), wanted);
        return names.size() > kMostJobsInFilter ? Sources()
                                                : std::vector{Filter{"job", {names.begin(), names.end()}, {"pod:"}}};
    }

    TimeRange during;  // Of the rows that are being read.

private:
    std::string of_job(std::string_view field, const Rows& rows, std::size_t row) {
        const auto job = rows.key(row, "job");
        if (const auto slash = job.find('/'); job.starts_with("pod:") && slash != std::string_view::npos) {
            return std::string(field == "job_name"  ? workload_of(job.substr(slash + 1))
                               : field == "account" ? job.substr(4, slash - 4)
                                                    : "");
        }
        if (!job.starts_with("slurm:")) {
            return std::string(is_dropped(job) ? job : "");
        }
        const auto* known = facts().find({rows.key(row, kHostKey), job, rows.key(row, "uid"),
                                          rows.has_key("cgroup") ? rows.key(row, "cgroup") : "", during});
        return known != nullptr ? known->*member_for(field) : "";
    }

    // The first rule that matches. Where one may have matched what a row has dropped, the team is dropped too.
    std::string team_of(const Rows& rows, std::size_t row) {
        std::map<std::string_view, std::string> texts;
        for (const auto& team : config_.get<Teams>()) {
            bool is_sure = true;
            const auto fits = [&](const Match::Field& field) {
                const auto name = field.name == "group" ? kAllGroups : std::string_view(field.name);
                const auto [known, is_new] = texts.try_emplace(name);
                known->second = is_new ? text(name, rows, row) : known->second;
                const auto is_named = [&](std::string_view own) {
                    return !own.empty() && std::ranges::any_of(field.patterns, [&](const std::string& pattern) {
                        return glob_matches(pattern, own);
                    });
                };
                is_sure = is_sure && !is_dropped(known->second);
                return is_dropped(known->second) ||
                       (name == kAllGroups ? std::ranges::any_of(split(known->second, ':'), is_named)
                                           : is_named(known->second));
            };
            if (std::ranges::all_of(team.match.fields, fits)) {
                return is_sure ? team.name : std::string(kOther);
            }
        }
        return std::string(kNoTeam);
    }

    Sources sources_of_teams(const Filter& wanted) {
        std::map<std::string, Filter> by_key;
        for (const auto& team : config_.get<Teams>()) {
            Sources own = wanted.accepts(team.name) ? Sources() : std::vector<Filter>{};
            for (auto field = team.match.fields.begin(); !own && field != team.match.fields.end(); ++field) {
                Filter named{field->name};
                if (field->name != "group" && std::ranges::all_of(field->patterns, [&](const std::string& glob) {
                        return named.add_glob(glob);
                    })) {
                    own = sources(field->name, named);
                }
            }
            if (!own) {
                return std::nullopt;
            }
            for (const auto& filter : *own) {
                Filter& sum = by_key.try_emplace(filter.key, Filter{filter.key}).first->second;
                sum.values.insert(sum.values.end(), filter.values.begin(), filter.values.end());
                sum.prefixes.insert(sum.prefixes.end(), filter.prefixes.begin(), filter.prefixes.end());
            }
        }
        std::vector<Filter> filters;
        std::ranges::transform(by_key, std::back_inserter(filters), [](const auto& each) { return each.second; });
        return filters;
    }

    const History& history_;
    const Config& config_;
    TimeRange range_;
    std::vector<std::string> keys_;
    std::optional<JobFacts> facts_;
    std::optional<UserGroups> memberships_;
};

std::vector<DerivedField> fields_from(const std::shared_ptr<Owners>& owners) {
    std::vector<std::string_view> names(kOwnerFields.begin(), kOwnerFields.end());
    names.push_back(kAllGroups);
    std::erase_if(names, [&](std::string_view name) { return owners->has_key(name); });
    std::vector<DerivedField> fields;
    fields.reserve(names.size());
    for (const auto name : names) {
        fields.push_back({std::string(name), owners->needs(name),
                          [owners, name](const Rows& rows, std::size_t row) { return owners->text(name, rows, row); },
                          [owners, name](const Filter& wanted) { return owners->sources(name, wanted); }});
    }
    return fields;
}

// The clusters of each of these jobs that is in several.
std::map<std::string, std::vector<std::string>> shared_numbers(const History& history, TimeRange range,
                                                               std::vector<Filter> which) {
    const auto rows =
        history.scan({&jobs::dataset(), jobs::around(range), {"job", "cluster"}, std::move(which)}).rows();
    std::map<std::string, std::vector<std::string>> clusters;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (!rows.key(row, 1).empty()) {
            clusters[std::string(rows.key(row, 0))].emplace_back(rows.key(row, 1));
        }
    }
    std::erase_if(clusters, [](const auto& each) { return each.second.size() < 2; });
    return clusters;
}

}  // namespace

std::vector<std::string> with_owner_fields(std::vector<std::string> fields) {
    const auto job = std::ranges::find(fields, "job");
    fields.insert(job == fields.end() ? job : job + 1, kOwnerFields.begin(), kOwnerFields.end());
    return fields;
}

bool is_owner_field(std::string_view field) {
    return std::ranges::count(kOwnerFields, field) > 0;
}

std::vector<DerivedField> owner_fields(const History& history, const Config& config, TimeRange range,
                                       const std::vector<std::string>& keys) {
    return fields_from(std::make_shared<Owners>(history, config, range, keys));
}

std::vector<DerivedField> limit_fields(const History& history, const Config& config, TimeRange range,
                                       const std::vector<std::string>& keys) {
    auto fields = owner_fields(history, config, range, keys);
    if (std::ranges::count(keys, kTenantField) == 0) {
        fields.push_back(tenant_field(config, keys));
    }
    return fields;
}

Scanned select_by_owner(const History& history, const Config& config, Selection selection) {
    const auto owners = std::make_shared<Owners>(history, config, selection.range, selection.dataset->keys);
    const auto used = fields_in(selection.by, selection.where);
    const auto reads = [&](const std::string& key) {
        return std::ranges::any_of(used, [&](const std::string& field) {
            return is_owner_field(field) && std::ranges::count(owners->needs(field), key) > 0;
        });
    };
    const auto reuses = reads("job") ? owners->facts().reuses() : std::set<Seconds>{};
    for (auto& field : fields_from(owners)) {
        if (!reuses.empty() && owners->has_key("cgroup")) {
            field.needs.emplace_back("cgroup");
        }
        if (field.name != kAllGroups) {
            selection.derived.push_back(std::move(field));
        }
    }
    // Only the time tells two jobs of one number, host and user apart, or a user's old groups from the new.
    auto changes = reuses;
    if (reads("host")) {
        changes.insert(owners->memberships().changes().begin(), owners->memberships().changes().end());
    }
    const TimeRange whole = selection.range;
    std::vector<Seconds> ends(changes.upper_bound(whole.since), changes.lower_bound(whole.until));
    ends.resize(ends.size() > kMostChanges ? 0 : ends.size());
    ends.push_back(whole.until);
    Scanned sum;
    for (const Seconds until : ends) {
        owners->during = selection.range = {selection.range.since, until};
        if (auto part = select(history, selection); until == ends.front()) {
            sum = std::move(part);
        } else {
            add_steps(sum, part);
            sum.range.until = part.range.until;
        }
        selection.range.since = until;
    }
    return sum;
}

std::vector<std::string> with_clusters_apart(std::vector<std::string> by, const History& history, TimeRange range) {
    if (const auto job = std::ranges::find(by, "job");
        job != by.end() && std::ranges::count(by, "cluster") == 0 && !shared_numbers(history, range, {}).empty()) {
        by.insert(job + 1, "cluster");
    }
    return by;
}

void check_owner_filters(Table& table, const QueryInput& input) {
    const auto& where = input.query.where;
    if (input.history.limit() == nullptr) {
        auto names = team_names(input.config);
        names.emplace_back(kNoTeam);
        auto configured = where;
        std::erase_if(configured, [](const Condition& each) { return each.pattern.starts_with('('); });
        check_values(configured, kTeamField, names);
    }
    const auto job =
        std::ranges::find_if(where, [](const Condition& each) { return each.field == "job" && each.names_values(); });
    const auto filter = job != where.end() ? job->narrowing() : std::nullopt;
    if (!filter || std::ranges::count(fields_in(input.query.by, where), "cluster") > 0) {
        return;
    }
    for (auto& [name, clusters] : shared_numbers(input.history, input.query.range, {*filter})) {
        std::ranges::sort(clusters);
        if (!job->arrays_of_tasks.contains(name) || job->accepts_job(name, "")) {
            table.notes.push_back(fmt::format("the clusters {} each have a job {}: choose one with --where cluster={}",
                                              join(clusters, " and "), name, clusters.front()));
        }
    }
}

void note_unmatched_owners(Table& table, const QueryInput& input, const Dataset& dataset,
                           const std::vector<Condition>& where, bool has_answer) {
    const Selection selection{&dataset, input.query.range,
                              0,        {},
                              where,    owner_fields(input.history, input.config, input.query.range, dataset.keys)};
    note_unmatched(table, where, has_answer || where.empty() || has_rows(select(input.history, selection)),
                   texts_of(input.history, selection));
}

}  // namespace inquest
