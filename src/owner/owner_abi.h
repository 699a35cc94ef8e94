// What owner.bpf.h and the agent exchange. Valid C and C++.
#pragma once

#include <linux/types.h>

enum {
    // Values of `program` that are no hash.
    PROGRAM_UNKNOWN = 0,
    PROGRAM_KERNEL = 1,
    PROGRAM_OVERFLOW = 2,
    PROGRAM_FIRST_HASH = 16,

    PROGRAM_NAME_BYTES = 256,
    PROGRAM_ARGUMENT_BYTES = 512,
    CGROUP_PATH_BYTES = 768,
};

// Who did something. It holds no pid: processes that are alike share their rows.
struct owner {
    __u64 program;  // The key of a program_record.
    __u64 cgroup;   // The key of a cgroup_record, or 0.
    __u32 uid;
    __u32 unused;
};

struct program_record {
    char name[PROGRAM_NAME_BYTES];
    // Of interpreters only, so that the agent can find the script. NULs separate them. They are never stored.
    char arguments[PROGRAM_ARGUMENT_BYTES];
};

struct cgroup_record {
    char reversed_path[CGROUP_PATH_BYTES];  // The names from the leaf upwards, each ended by a NUL.
    char slurm_job[24];                     // SLURM_JOB_ID, if the path has a SLUID in place of the number.
};

#ifdef __cplusplus
#include <type_traits>
// The kernel hashes every byte of a key: padding could split one row into many.
static_assert(std::has_unique_object_representations_v<owner>);
#endif
