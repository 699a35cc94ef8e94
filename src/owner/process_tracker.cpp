#include "owner/process_tracker.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "bpf/kernel.h"
#include "owner/program_record.h"

// It uses the types of owner_abi.h.
#include "processes.skel.h"

namespace inquest {
namespace {

// After this, the probes start, and older processes get their names as they are read.
constexpr std::chrono::seconds kWaitForOlderProcesses{2};

bool is_in_first_pid_namespace() {
    constexpr ino_t kFirstPidNamespace = 0xEFFFFFFC;  // PROC_PID_INIT_INO
    struct stat own{};
    return ::stat("/proc/self/ns/pid", &own) == 0 && own.st_ino == kFirstPidNamespace;
}

void record_older_processes(const Fd& map, const std::string& cgroup_directory) {
    for (const int pid : pids_in(cgroup_directory)) {
        if (const auto running = running_program(pid)) {
            // What the kernel has recorded meanwhile is better.
            const auto record = record_of(*running);
            bpf_map_update_elem(map.get(), &pid, &record, BPF_NOEXIST);
        }
    }
}

}  // namespace

std::shared_ptr<ProcessTracker> ProcessTracker::of(const std::string& cgroup_directory) {
    static std::mutex mutex;
    static std::map<std::string, std::weak_ptr<ProcessTracker>> trackers;
    const std::lock_guard lock(mutex);
    auto tracker = trackers[cgroup_directory].lock();
    if (!tracker) {
        trackers[cgroup_directory] = tracker = std::make_shared<ProcessTracker>(cgroup_directory);
    }
    return tracker;
}

ProcessTracker::ProcessTracker(const std::string& cgroup_directory) {
    const bool sees_kernels_pids = is_in_first_pid_namespace();
    const Fd cgroup = open_cgroup(cgroup_directory);
    // The root cgroup's id is 1.
    const bool whole_host = cgroup_directory.empty() || cgroup_id(cgroup) == 1;
    const auto configure = [&](processes_bpf& probe) {
        probe.rodata->watches_whole_host = whole_host;
        // Here they only save looking for a job again.
        constexpr __u32 kCgroups = 512;
        bpf_map__set_max_entries(probe.maps.cgroups, kCgroups);
    };
    needs_sweeps_ = !whole_host && sees_kernels_pids;
    skeleton_.reset(load_skeleton<processes_bpf>("process", configure).release());

    const __u32 first = 0;
    const int directory = cgroup.get();
    if (const int status =
            bpf_map_update_elem(bpf_map__fd(skeleton_->maps.watched_cgroup), &first, &directory, BPF_ANY);
        status < 0) {
        throw bpf_error("name the cgroup to the process probe", -status);
    }
    const auto& programs = skeleton_->progs;
    for (const auto* program : {programs.thread_ended, programs.process_executed, programs.process_forked}) {
        links_.push_back(attach(program));
    }

    if (sees_kernels_pids) {
        // Never joined: the memory of a process that waits for a dead server cannot be read.
        std::packaged_task<void()> task(
            [map = Fd(::fcntl(map_fd(), F_DUPFD_CLOEXEC, 0)), below = whole_host ? "" : cgroup_directory] {
                record_older_processes(map, below);
            });
        const auto done = task.get_future();
        std::thread(std::move(task)).detach();
        done.wait_for(kWaitForOlderProcesses);
    }
}

void ProcessTracker::destroy(processes_bpf* skeleton) {
    processes_bpf::destroy(skeleton);
}

int ProcessTracker::map_fd() const {
    return bpf_map__fd(skeleton_->maps.processes);
}

int ProcessTracker::jobs_fd() const {
    return bpf_map__fd(skeleton_->maps.jobs);
}

void ProcessTracker::sweep() const {
    std::vector<pid_t> gone;
    pid_t pid = 0;
    // The walk starts anew when its key is deleted under it, so it needs a limit.
    for (int step = 0; needs_sweeps_ && step < MAX_TRACKED_PROCESSES; ++step) {
        if (bpf_map_get_next_key(map_fd(), step == 0 ? nullptr : &pid, &pid) < 0) {
            break;
        }
        if (::getpgid(pid) < 0 && errno == ESRCH) {
            gone.push_back(pid);
        }
    }
    for (const pid_t each : gone) {
        bpf_map_delete_elem(map_fd(), &each);
    }
}

}  // namespace inquest
