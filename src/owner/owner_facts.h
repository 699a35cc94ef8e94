#pragma once

#include <array>
#include <map>
#include <set>
#include <string>

#include "core/frame.h"
#include "identity/directory.h"

namespace inquest {

// The first five keys of the datasets that have owners. Empty where unknown.
struct OwnerName {
    std::string user;
    std::string uid;
    std::string program;
    std::string job;
    std::string cgroup;
};

// Records the jobs and the groups of the owners that have rows. See core/job_data.h.
class OwnerFacts {
public:
    // `job` is the key of its job_record, or 0.
    void note(const OwnerName& name, std::uint32_t uid, std::uint64_t job);

    // `job_maps` hold job_records. The first one that knows a job is believed.
    void record(Frame& frame, Directory& directory, const std::array<int, 2>& job_maps);

    // For a user who may have no rows any more.
    static void record_late(Frame& frame, Directory& directory, const Directory::LateName& groups);

private:
    Seconds hour_ = 0;
    std::map<std::pair<std::uint64_t, std::uint32_t>, OwnerName> jobs_in_tick_;  // By job and uid.
    std::set<std::uint32_t> users_in_tick_;
    std::set<std::pair<std::uint64_t, std::uint32_t>> jobs_in_hour_;
    std::set<std::uint32_t> users_in_hour_;
};

}  // namespace inquest
