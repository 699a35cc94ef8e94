#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/history.h"

namespace inquest {

// What agents have recorded of the Slurm jobs that have rows in a range.
class JobFacts {
public:
    struct Job {
        std::string name;
        std::string account;
        std::string array;
        std::string cluster;

        bool operator==(const Job&) const = default;
    };

    // What a row says of its job. The uid and the cgroup may be unknown.
    struct Clues {
        std::string_view host, job, uid, cgroup;
        TimeRange during;
    };

    JobFacts(const History& history, TimeRange range);

    // Null if the job is unknown, or if one host has had two jobs of this number and the clues fit both.
    const Job* find(const Clues& clues) const;

    // When a host began a job whose number it has also given to another.
    const std::set<Seconds>& reuses() const { return reuses_; }

    // The jobs whose `field` passes the filter.
    std::set<std::string> jobs_with(std::string Job::* field, const Filter& wanted) const;

private:
    struct Sighting {
        Job job;
        std::string uid;
        std::string cgroup;
        Seconds first = 0;  // Only where the number was reused.
    };

    void date_reuses(const History& history, TimeRange range, const std::set<std::string>& hosts);

    std::unordered_map<std::string, std::vector<Sighting>> by_job_and_host_;
    std::set<Seconds> reuses_;
};

// The groups of the users that have rows in a range, as in `memberships`.
class UserGroups {
public:
    UserGroups(const History& history, TimeRange range);

    // A service's end user has no uid, and is known by the name alone. If they changed during the rows' time, only
    // those that held throughout are given, and the primary one may be empty.
    std::string groups_of(std::string_view host, std::string_view uid, std::string_view user, TimeRange during) const;

    const std::set<Seconds>& changes() const { return changes_; }

private:
    void add(Seconds time, const Rows& rows);

    std::unordered_map<std::string, std::vector<std::pair<Seconds, std::string>>> timelines_;
    std::set<Seconds> changes_;
};

}  // namespace inquest
