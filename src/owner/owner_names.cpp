#include "owner/owner_names.h"

#include <bpf/bpf.h>

#include "base/text.h"
#include "core/health_data.h"
#include "identity/job.h"
#include "owner/program_record.h"

namespace inquest {
namespace {

constexpr std::uint64_t kTicksInRound = 60;
constexpr std::size_t kMaxIdleOwners = 8192;

std::string cgroup_path(const cgroup_record& record) {
    auto names = split({record.reversed_path, sizeof record.reversed_path}, '\0');
    names.pop_back();  // What follows the last NUL.
    std::string path;
    for (const auto name : names) {
        if (!name.empty()) {
            path.insert(0, "/" + std::string(name));
        }
    }
    return path.empty() ? "/" : path;
}

}  // namespace

void OwnerNames::share_processes(const bpf_map* process_maps) const {
    const __u32 first = 0;
    const int processes = processes_->map_fd();
    if (const int status = bpf_map_update_elem(bpf_map__fd(process_maps), &first, &processes, BPF_ANY); status < 0) {
        throw bpf_error("share the map of processes", -status);
    }
}

OwnerNames::Known OwnerNames::describe(const owner& who) const {
    if (who.program == PROGRAM_KERNEL || who.program == PROGRAM_OVERFLOW) {
        const std::string name(who.program == PROGRAM_KERNEL ? kKernel : kOverflow);
        return {.name = {.user = name, .program = name, .job = name}};
    }
    Known known{.name = {.uid = std::to_string(who.uid)}};
    if (program_record record{}; bpf_map_lookup_elem(programs_fd_, &who.program, &record) == 0) {
        known.name.program = printable(program_name(record));
    }
    if (cgroup_record record{}; bpf_map_lookup_elem(cgroups_fd_, &who.cgroup, &record) == 0) {
        const auto path = cgroup_path(record);
        known.name.cgroup = printable(path);
        known.plain_job = printable(job_name(path, field_text(record.slurm_job)));
        known.job = record.job;
    }
    return known;
}

const OwnerName& OwnerNames::name(const owner& who) {
    auto [place, is_new] = known_.try_emplace(who);
    Known& known = place->second;
    if (known.used_in_tick == tick_) {
        return known.name;
    }
    if (is_new || (known.name.program.empty() && who.program != PROGRAM_UNKNOWN)) {
        known = describe(who);
    }
    if (!known.name.uid.empty()) {
        known.name.user = directory_.user(who.uid);
        known.name.job = directory_.job(known.plain_job);
        facts_.note(known.name, who.uid, known.job);
    }
    known.used_in_tick = tick_;
    return known.name;
}

OwnerName OwnerNames::identify_process(std::uint32_t uid, std::string_view program, std::string_view cgroup) {
    return {directory_.user(uid), std::to_string(uid), printable(program), directory_.job(printable(job_name(cgroup))),
            printable(cgroup)};
}

void OwnerNames::finish_tick(Tick& tick) {
    facts_.record(tick.frame(), directory_, {processes_->jobs_fd(), jobs_fd_});
    if (tick.last) {
        directory_.settle();
    }
    for (const auto& late : directory_.take_late_names()) {
        if (late.field == kGroupsField) {
            OwnerFacts::record_late(tick.frame(), directory_, late);
        } else {
            tick.frame().rows(aliases::dataset()).add({late.field, late.provisional, late.name}, {1});
        }
    }
    if (++tick_ % kTicksInRound == 0) {
        ++*naming_round_;
        processes_->sweep();
    }
    if (known_.size() > kMaxIdleOwners) {
        std::erase_if(known_, [&](const auto& entry) { return entry.second.used_in_tick + 2 < tick_; });
    }
}

}  // namespace inquest
