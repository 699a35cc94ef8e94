#include "owner/owner_facts.h"

#include <bpf/bpf.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "core/job_data.h"
#include "identity/job.h"
#include "owner/owner_abi.h"

namespace inquest {
namespace {

// The shortest start of the path that still names the job.
std::string_view job_cgroup(std::string_view path) {
    auto end = path.find('/', 1);
    while (end != std::string_view::npos && !job_name(path.substr(0, end)).starts_with("slurm:")) {
        end = path.find('/', end + 1);
    }
    return path.substr(0, end);
}

void add_groups(Frame& frame, Directory& directory, std::uint32_t uid, std::string_view groups) {
    frame.rows(memberships::dataset()).add({directory.user(uid), std::to_string(uid), groups}, {1});
}

}  // namespace

void OwnerFacts::note(const OwnerName& name, std::uint32_t uid, std::uint64_t job) {
    users_in_tick_.insert(uid);
    if (job != 0 && name.job.starts_with("slurm:")) {
        jobs_in_tick_.try_emplace({job, uid}, name);
    }
}

void OwnerFacts::record(Frame& frame, Directory& directory, const std::array<int, 2>& job_maps) {
    if (const Seconds hour = round_down(frame.start, kHour); std::exchange(hour_, hour) != hour) {
        jobs_in_hour_.clear();
        users_in_hour_.clear();
    }
    for (const auto uid : std::exchange(users_in_tick_, {})) {
        if (const auto groups = users_in_hour_.contains(uid) ? "" : directory.groups(uid); !groups.empty()) {
            add_groups(frame, directory, uid, groups);
            users_in_hour_.insert(uid);
        }
    }
    for (const auto& [key, name] : std::exchange(jobs_in_tick_, {})) {
        job_record job{};
        const auto knows = [&, id = key.first](int map) { return bpf_map_lookup_elem(map, &id, &job) == 0; };
        if (!jobs_in_hour_.contains(key) && std::ranges::any_of(job_maps, knows)) {
            const auto array = field_text(job.array);
            frame.rows(jobs::dataset())
                .add({name.user, name.uid, name.job, job_cgroup(name.cgroup), printable(field_text(job.name)),
                      printable(field_text(job.account)), parse_number<std::uint64_t>(array) ? array : "",
                      printable(field_text(job.cluster))},
                     {1});
            jobs_in_hour_.insert(key);
        }
    }
}

void OwnerFacts::record_late(Frame& frame, Directory& directory, const Directory::LateName& groups) {
    if (const auto uid = parse_number<std::uint32_t>(split(groups.provisional, '/').front())) {
        add_groups(frame, directory, *uid, groups.name);
    }
}

}  // namespace inquest
