#include "teams/job_facts.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "core/job_data.h"

namespace inquest {
namespace {

// No stored text has a line break.
std::string on_host(std::string_view name, std::string_view host) {
    return fmt::format("{}\n{}", name, host);
}

std::vector<std::string> with_host(std::vector<std::string> keys) {
    keys.emplace_back(kHostKey);
    return keys;
}

JobFacts::Job job_in(const Rows& rows, std::size_t row) {
    const auto text = [&](jobs::Key key) { return std::string(rows.key(row, key)); };
    return {text(jobs::job_name), text(jobs::account), text(jobs::array), text(jobs::cluster)};
}

}  // namespace

JobFacts::JobFacts(const History& history, TimeRange range) {
    const auto rows = history.scan({&jobs::dataset(), jobs::around(range), with_host(jobs::dataset().keys)}).rows();
    const auto host = rows.column(kHostKey);
    std::set<std::string> reusing_hosts;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        auto& sightings = by_job_and_host_[on_host(rows.key(row, jobs::job), rows.key(row, host))];
        sightings.push_back(
            {job_in(rows, row), std::string(rows.key(row, jobs::uid)), std::string(rows.key(row, jobs::cgroup))});
        if (sightings.back().job != sightings.front().job) {
            reusing_hosts.emplace(rows.key(row, host));
        }
    }
    if (!reusing_hosts.empty()) {
        date_reuses(history, jobs::around(range), reusing_hosts);
    }
}

void JobFacts::date_reuses(const History& history, TimeRange range, const std::set<std::string>& hosts) {
    const Filter filter{std::string(kHostKey), {hosts.begin(), hosts.end()}};
    for (const auto& [start, rows] :
         history.scan({&jobs::dataset(), range, with_host(jobs::dataset().keys), {filter}, 1}).steps) {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            auto& sightings = by_job_and_host_[on_host(rows.key(row, jobs::job), rows.key(row, kHostKey))];
            const auto job = job_in(rows, row);
            const bool follows_another =
                std::ranges::any_of(sightings, [&](const Sighting& each) { return each.first > 0 && each.job != job; });
            for (auto& each : sightings) {
                if (each.first == 0 && each.job == job) {
                    each.first = start;
                    if (follows_another) {
                        reuses_.insert(start);
                    }
                }
            }
        }
    }
}

const JobFacts::Job* JobFacts::find(const Clues& clues) const {
    const auto found = by_job_and_host_.find(on_host(clues.job, clues.host));
    if (found == by_job_and_host_.end()) {
        return nullptr;
    }
    std::vector<const Sighting*> left;
    std::ranges::transform(found->second, std::back_inserter(left), [](const Sighting& each) { return &each; });
    const auto prefer = [&](auto fits) {
        std::vector<const Sighting*> fitting;
        std::ranges::copy_if(left, std::back_inserter(fitting), fits);
        left = fitting.empty() ? left : fitting;
    };
    if (left.size() > 1) {
        prefer([&](const Sighting* each) { return clues.cgroup.starts_with(each->cgroup); });
        prefer([&](const Sighting* each) { return each->uid == clues.uid; });
        prefer([&](const Sighting* each) { return each->first < clues.during.until; });
        // A job has ended once another has its cgroup.
        prefer([&](const Sighting* each) {
            return std::ranges::none_of(found->second, [&](const Sighting& next) {
                return next.cgroup == each->cgroup && each->first < next.first && next.first <= clues.during.since;
            });
        });
    }
    const auto is_first = [&](const Sighting* each) { return each->job == left.front()->job; };
    return !left.empty() && std::ranges::all_of(left, is_first) ? &left.front()->job : nullptr;
}

std::set<std::string> JobFacts::jobs_with(std::string Job::* field, const Filter& wanted) const {
    std::set<std::string> names;
    for (const auto& [key, sightings] : by_job_and_host_) {
        if (std::ranges::any_of(sightings, [&](const Sighting& each) { return wanted.accepts(each.job.*field); })) {
            names.insert(key.substr(0, key.find('\n')));
        }
    }
    return names;
}

UserGroups::UserGroups(const History& history, TimeRange range) {
    Scan scan{&memberships::dataset(), jobs::around(range), {"host", "uid", "user", "groups"}};
    add(0, history.scan(scan).rows());
    Filter changed{"user"};
    for (const auto& [key, timeline] : timelines_) {
        if (timeline.size() > 1 && key.find('\n') == std::string::npos) {
            changed.values.push_back(key);
        }
    }
    if (!changed.values.empty()) {
        std::erase_if(timelines_, [](const auto& each) { return each.second.size() > 1; });
        scan.where = {changed};
        scan.step = kHour;
        for (const auto& [start, rows] : history.scan(scan).steps) {
            add(start, rows);
        }
    }
}

void UserGroups::add(Seconds time, const Rows& rows) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
        for (const auto& key : {on_host(rows.key(row, 1), rows.key(row, 0)), std::string(rows.key(row, 2))}) {
            auto& timeline = timelines_[key];
            if (timeline.empty() || timeline.back().second != rows.key(row, 3)) {
                if (!timeline.empty() && time > 0 && key != rows.key(row, 2)) {
                    changes_.insert(time);
                }
                timeline.emplace_back(time, rows.key(row, 3));
            }
        }
    }
}

std::string UserGroups::groups_of(std::string_view host, std::string_view uid, std::string_view user,
                                  TimeRange during) const {
    auto found = timelines_.find(on_host(uid, host));
    found = found != timelines_.end() ? found : timelines_.find(std::string(user));
    if (found == timelines_.end()) {
        return "";
    }
    const auto& timeline = found->second;
    auto held = std::ranges::upper_bound(timeline, during.since, {}, [](const auto& each) { return each.first; });
    held -= held == timeline.begin() ? 0 : 1;
    const auto first = split(held->second, ':');
    std::vector<std::string> groups(first.begin(), first.end());
    for (++held; held != timeline.end() && held->first < during.until; ++held) {
        const auto later = split(held->second, ':');
        if (groups.front() != later.front()) {
            groups.emplace(groups.begin());
        }
        groups.erase(std::remove_if(groups.begin() + 1, groups.end(),
                                    [&](const std::string& group) { return std::ranges::count(later, group) == 0; }),
                     groups.end());
    }
    return join(groups, ":");
}

}  // namespace inquest
