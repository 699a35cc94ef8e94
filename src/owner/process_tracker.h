#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bpf/handles.h"

struct processes_bpf;

namespace inquest {

// processes.bpf.c, loaded and attached, with the processes that were there before it.
class ProcessTracker {
public:
    // The probes of one cgroup share a tracker, so that an exec is recorded once, and a probe that is loaded later
    // knows what started before. `cgroup_directory` is empty for the whole host.
    static std::shared_ptr<ProcessTracker> of(const std::string& cgroup_directory);

    explicit ProcessTracker(const std::string& cgroup_directory);

    // Of the map from pids to process_records.
    int map_fd() const;

    // Of the map of job_records.
    int jobs_fd() const;

    // Forgets the processes whose end was not seen, because they had left the cgroup.
    void sweep() const;

private:
    static void destroy(processes_bpf* skeleton);

    bool needs_sweeps_ = false;
    Handle<processes_bpf, destroy> skeleton_;
    std::vector<BpfLink> links_;
};

}  // namespace inquest
