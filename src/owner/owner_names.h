#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include <bpf/libbpf.h>

#include "core/frame.h"
#include "identity/directory.h"
#include "owner/owner_abi.h"
#include "owner/owner_facts.h"
#include "owner/process_tracker.h"

namespace inquest {

// Names the owners that a probe built on owner.bpf.h reports. Never waits.
class OwnerNames {
public:
    // `cgroup_directory` is the one that the probe watches, or empty for the whole host.
    template <class Probe>
    OwnerNames(Probe& probe, const std::string& cgroup_directory) : processes_(ProcessTracker::of(cgroup_directory)) {
        share_processes(probe.maps.process_maps);
        follow(probe);
    }

    // For a probe that has taken over the maps of the one before.
    template <class Probe>
    void follow(Probe& probe) {
        programs_fd_ = bpf_map__fd(probe.maps.programs);
        cgroups_fd_ = bpf_map__fd(probe.maps.cgroups);
        jobs_fd_ = bpf_map__fd(probe.maps.jobs);
        naming_round_ = &probe.bss->naming_round;
    }

    // Valid until the next finish_tick().
    const OwnerName& name(const owner& who);

    // The same for a process that was found through /proc.
    OwnerName identify_process(std::uint32_t uid, std::string_view program, std::string_view cgroup);

    // Records the names that came too late for earlier rows, and the jobs and groups of this tick's. Forgets owners
    // that are long gone.
    void finish_tick(Tick& tick);

private:
    struct Hash {
        std::size_t operator()(const owner& who) const { return who.program + who.cgroup * 31 + who.uid * 1021; }
    };
    struct Same {
        bool operator()(const owner& a, const owner& b) const {
            return a.program == b.program && a.cgroup == b.cgroup && a.uid == b.uid;
        }
    };
    struct Known {
        OwnerName name;
        std::string plain_job;  // Before the directory has had its say.
        std::uint64_t job = 0;  // The key of its job_record.
        std::uint64_t used_in_tick = 0;
    };

    void share_processes(const bpf_map* process_maps) const;
    Known describe(const owner& who) const;

    std::shared_ptr<ProcessTracker> processes_;
    int programs_fd_ = -1;
    int cgroups_fd_ = -1;
    int jobs_fd_ = -1;
    __u32* naming_round_ = nullptr;
    std::uint64_t tick_ = 1;
    std::unordered_map<owner, Known, Hash, Same> known_;
    Directory directory_;
    OwnerFacts facts_;
};

}  // namespace inquest
