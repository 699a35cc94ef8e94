#include "traffic/probe/tap_holders.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/text.h"
#include "identity/running_program.h"

namespace inquest {
namespace {

std::string link_target(const std::string& path) {
    std::array<char, 4096> target;
    return {target.data(),
            static_cast<std::size_t>(std::max<ssize_t>(::readlink(path.c_str(), target.data(), target.size()), 0))};
}

// The rest of the line that starts with `label`.
std::string labelled_line(const std::string& path, std::string_view label) {
    const auto content = try_read_file(path).value_or("");
    for (const auto line : split(content, '\n')) {
        if (line.starts_with(label)) {
            return std::string(trim(line.substr(label.size())));
        }
    }
    return "";
}

TapHolder describe_holder(int pid) {
    const auto process = "/proc/" + std::to_string(pid);
    const auto uids = labelled_line(process + "/status", "Uid:");
    return {.uid = parse_number<std::uint32_t>(split(uids, '\t')[0]).value_or(0),
            .program = running_program(pid).value_or(RunningProgram{}).program,
            .cgroup = labelled_line(process + "/cgroup", "0::"),
            .pid = pid};
}

}  // namespace

bool TapHolder::still_holds() const {
    const auto now = describe_holder(pid);
    return labelled_line(fdinfo_path, "iff:") == tap && now.uid == uid && now.program == program &&
           now.cgroup == cgroup;
}

std::map<std::string, TapHolder> find_tap_holders(const std::string& cgroup_directory) {
    // Later ones win: a manager that opened the tap is older than the VM that it handed it to. Names repeat in other
    // namespaces, so a process in ours wins over all of those.
    const auto our_namespace = link_target("/proc/self/ns/net");
    std::vector<std::pair<bool, int>> processes;
    for (const int pid : pids_in(cgroup_directory)) {
        processes.emplace_back(link_target("/proc/" + std::to_string(pid) + "/ns/net") == our_namespace, pid);
    }
    std::sort(processes.begin(), processes.end());

    std::map<std::string, TapHolder> holders;
    for (const auto& [is_ours, pid] : processes) {
        const auto process = "/proc/" + std::to_string(pid);
        const auto links = process + "/fd/";
        const auto details = process + "/fdinfo/";
        for (const auto& fd : list_directory(links)) {
            if (link_target(links + fd).ends_with("/net/tun")) {
                auto holder = describe_holder(pid);
                holder.fdinfo_path = details + fd;
                holder.tap = labelled_line(holder.fdinfo_path, "iff:");
                holders[holder.tap] = holder;
            }
        }
    }
    return holders;
}

}  // namespace inquest
