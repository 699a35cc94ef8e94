#pragma once

#include <string>
#include <string_view>

namespace inquest {

// "slurm:J", "pbs:J", "pod:UID", "vm:NAME" or "container:NAME" for a cgroup's path: the first of these
// kinds that it holds, and the outermost of that kind. Else "unit:NAME" for the innermost unit, or the empty text.
// `slurm_job_id` is SLURM_JOB_ID, for paths that have a SLUID in its place.
//
// A domain of libvirt is "vm:ID/NAME", since the path has only a part of its name. A Directory finds the whole.
std::string job_name(std::string_view cgroup_path, std::string_view slurm_job_id = {});

// Of Slurm or PBS: it is one run, and may have several hosts.
inline bool is_batch_job(std::string_view job) {
    return job.starts_with("slurm:") || job.starts_with("pbs:");
}

}  // namespace inquest
