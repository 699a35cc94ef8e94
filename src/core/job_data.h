// What agents know of jobs and users besides the names in their rows. Each is recorded once in every hour in which it
// has rows.
#pragma once

#include "core/condition.h"
#include "core/history.h"

// Slurm's jobs. `cgroup` is the job's own, which tells apart two clusters that share a host.
namespace inquest::jobs {

enum Key { user, uid, job, cgroup, job_name, account, array, cluster };

const Dataset& dataset();

// Where to look for what describes the rows of a range.
TimeRange around(TimeRange range);

// Each task of an array is a job with a number of its own. This lets each job number in the conditions stand for the
// tasks of that array too.
void add_tasks(std::vector<Condition>& where, const History& history, TimeRange range);

}  // namespace inquest::jobs

// A user's `groups`, with colons between them and the primary one first.
namespace inquest::memberships {

const Dataset& dataset();

}  // namespace inquest::memberships
