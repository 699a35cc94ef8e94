// Each task of a Slurm array is a job with a number of its own. Agents record which array it is in, among the aliases.
#pragma once

#include "core/condition.h"
#include "core/history.h"

namespace inquest::job_arrays {

// A task that is still at work is recorded again after this time, so a query need not look further back.
constexpr Seconds kRecordedEvery = 10 * kMinute;

// `task` is a job's name, and `array` a number.
void record(Frame& frame, std::string_view task, std::string_view array);

// Lets each job number in the conditions stand for the tasks of that array too.
void add_tasks(std::vector<Condition>& where, const History& history, TimeRange range);

}  // namespace inquest::job_arrays
