// Reads the four variables by which Slurm describes a job. A job may change them for its own children, so the first
// process that has any decides: slurmstepd has just set them for it.
#pragma once

#include "owner/environment.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 2048);
    __type(key, __u64);
    __type(value, struct job_record);
} jobs SEC(".maps");

// Copies the value of the variable at `at`, whose first 16 letters are known to be right, if its name ends so.
static __always_inline void copy_value(char* value, __u32 size, __u64 at, __u32 name_bytes, __u32 ending) {
    __u32 found = 0;
    if (at && bpf_probe_read_user(&found, sizeof found, (void*)(at + name_bytes - 3)) == 0 && found == ending) {
        bpf_probe_read_user_str(value, size, (void*)(at + name_bytes + 1));
    }
}

// The current process is in the job.
__noinline int record_job(__u32 level, __u64 key) {
    struct owner_scratch* scratch = scratch_at(level);
    if (!scratch || bpf_map_lookup_elem(&jobs, &key)) {
        return 0;
    }
    struct job_record* job = &scratch->job;
    zero_out(job, sizeof *job);
    const __u64 of_job = EIGHT_LETTERS('S', 'L', 'U', 'R', 'M', '_', 'J', 'O');
    copy_value(job->name, sizeof job->name,
               find_variable(level, of_job, EIGHT_LETTERS('B', '_', 'N', 'A', 'M', 'E', '=', 0), 7),
               sizeof "SLURM_JOB_NAME" - 1, LETTERS('A', 'M', 'E', '='));
    copy_value(job->account, sizeof job->account,
               find_variable(level, of_job, EIGHT_LETTERS('B', '_', 'A', 'C', 'C', 'O', 'U', 'N'), 8),
               sizeof "SLURM_JOB_ACCOUNT" - 1, LETTERS('U', 'N', 'T', '='));
    copy_value(job->cluster, sizeof job->cluster,
               find_variable(level, EIGHT_LETTERS('S', 'L', 'U', 'R', 'M', '_', 'C', 'L'),
                             EIGHT_LETTERS('U', 'S', 'T', 'E', 'R', '_', 'N', 'A'), 8),
               sizeof "SLURM_CLUSTER_NAME" - 1, LETTERS('A', 'M', 'E', '='));
    copy_value(job->array, sizeof job->array,
               find_variable(level, EIGHT_LETTERS('S', 'L', 'U', 'R', 'M', '_', 'A', 'R'),
                             EIGHT_LETTERS('R', 'A', 'Y', '_', 'J', 'O', 'B', '_'), 8),
               sizeof "SLURM_ARRAY_JOB_ID" - 1, LETTERS('_', 'I', 'D', '='));
    if (job->name[0] | job->account[0] | job->cluster[0] | job->array[0]) {
        bpf_map_update_elem(&jobs, &key, job, BPF_NOEXIST);
    }
    return 0;
}
