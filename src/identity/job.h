#pragma once

#include <string>
#include <string_view>

namespace inquest {

// "slurm:J", "pod:UID", "vm:NAME", "container:ID" or "unit:NAME" for a cgroup's path; the first of these that
// fits. Empty if none does. `slurm_job_id` is SLURM_JOB_ID, for paths that have a SLUID in its place.
std::string job_name(std::string_view cgroup_path, std::string_view slurm_job_id = {});

}  // namespace inquest
