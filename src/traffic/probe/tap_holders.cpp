#include "traffic/probe/tap_holders.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/text.h"
#include "identity/program.h"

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

void add_members(const std::string& cgroup_directory, std::vector<std::string>& pids) {
    if (const auto members = try_read_file(cgroup_directory + "/cgroup.procs")) {
        for (const auto pid : split(*members, '\n')) {
            pids.emplace_back(pid);
        }
        for (const auto& name : list_directory(cgroup_directory)) {
            add_members(std::string(cgroup_directory).append("/").append(name), pids);
        }
    }
}

TapHolder describe_holder(const std::string& process) {
    const auto uids = labelled_line(process + "/status", "Uid:");
    const auto executable = link_target(process + "/exe");
    return {.uid = parse_number<std::uint32_t>(split(uids, '\t')[0]).value_or(0),
            .program = program_name(executable.substr(executable.rfind('/') + 1),
                                    try_read_file(process + "/cmdline", 4096).value_or("")),
            .cgroup = labelled_line(process + "/cgroup", "0::"),
            .process = process};
}

}  // namespace

bool TapHolder::still_holds() const {
    const auto now = describe_holder(process);
    return labelled_line(fdinfo_path, "iff:") == tap && now.uid == uid && now.program == program &&
           now.cgroup == cgroup;
}

std::map<std::string, TapHolder> find_tap_holders(const std::string& cgroup_directory) {
    std::vector<std::string> names;
    if (cgroup_directory.empty()) {
        names = list_directory("/proc");
    } else {
        add_members(cgroup_directory, names);
    }
    // Later ones win: a manager that opened the tap is older than the VM that it handed it to. Names repeat in other
    // namespaces, so a process in ours wins over all of those.
    const auto our_namespace = link_target("/proc/self/ns/net");
    std::vector<std::pair<bool, int>> processes;
    for (const auto& name : names) {
        if (const auto pid = parse_number<int>(name)) {
            processes.emplace_back(link_target("/proc/" + name + "/ns/net") == our_namespace, *pid);
        }
    }
    std::sort(processes.begin(), processes.end());

    std::map<std::string, TapHolder> holders;
    for (const auto& [is_ours, pid] : processes) {
        const auto process = "/proc/" + std::to_string(pid);
        const auto links = process + "/fd/";
        const auto details = process + "/fdinfo/";
        for (const auto& fd : list_directory(links)) {
            if (link_target(links + fd).ends_with("/net/tun")) {
                auto holder = describe_holder(process);
                holder.fdinfo_path = details + fd;
                holder.tap = labelled_line(holder.fdinfo_path, "iff:");
                holders[holder.tap] = holder;
            }
        }
    }
    return holders;
}

}  // namespace inquest
