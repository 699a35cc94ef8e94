// What the BPF programs of this directory and the agent exchange. Valid C and C++.
#pragma once

#include <linux/types.h>

enum {
    // Values of `program` that are no hash.
    PROGRAM_UNKNOWN = 0,
    PROGRAM_KERNEL = 1,
    PROGRAM_OVERFLOW = 2,
    PROGRAM_FIRST_HASH = 16,

    PROGRAM_NAME_BYTES = 256,
    LINEAGE_BYTES = 1280,
    JAVA_COMMAND_BYTES = 256,
    CGROUP_PATH_BYTES = 768,

    MAX_TRACKED_PROCESSES = 16384,
};

// Who did something. It holds no pid: processes that are alike share their rows.
struct owner {
    __u64 program;  // The key of a program_record.
    __u64 cgroup;   // The key of a cgroup_record, or 0.
    __u32 uid;
    __u32 unused;
};

enum {
    COMMAND_HAS_NODE_CHANNEL = 1,
    COMMAND_IS_FORKED = 2,  // Noted for ssh only.
    COMMAND_IS_NAMED = 4,   // The agent has put the program's name in place of the arguments.
};

// After it come the executable's name and, of an interpreter only, its first arguments. A NUL ends each.
struct command_header {
    __u16 bytes;  // With this header.
    __u16 flags;
};

// The agent finds the program's name in it, and stores nothing else of it.
struct program_record {
    // The process's command. If that may be a worker, the command that started it follows, and so on while they fit.
    char lineage[LINEAGE_BYTES];
    char java_command[JAVA_COMMAND_BYTES];  // A JVM's property sun.java.command.
};

// What a living process was started as. Its key is the pid.
struct process_record {
    __u64 start_ticks;  // As in /proc/PID/stat. It tells two processes of one pid apart.
    __u64 exec_id;      // The task's self_exec_id, or 0 if the agent wrote the record.
    struct program_record program;
};

struct cgroup_record {
    char reversed_path[CGROUP_PATH_BYTES];  // The names from the leaf upwards, each ended by a NUL.
    char slurm_job[24];                     // SLURM_JOB_ID, if the path has a SLUID in place of the number.
    __u64 job;                              // The key of a job_record, if the path may be a Slurm job's.
};

// From the environment of the first process that was seen in a job.
struct job_record {
    char name[128];
    char account[64];
    char cluster[64];
    char array[16];
};

#ifdef __cplusplus
#include <type_traits>
// The kernel hashes every byte of a key: padding could split one row into many.
static_assert(std::has_unique_object_representations_v<owner>);
#endif
