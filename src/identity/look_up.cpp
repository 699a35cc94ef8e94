#include "identity/look_up.h"

#include <pwd.h>

#include <cerrno>
#include <optional>
#include <vector>

#include "base/accounts.h"
#include "base/file.h"
#include "base/text.h"
#include "identity/job.h"
#include "identity/subordinate_uids.h"

namespace inquest {
namespace {

// Empty if there is no such account, and nothing if NSS cannot say just now.
std::optional<std::string> account_name(uid_t uid) {
    passwd entry{};
    passwd* found = nullptr;
    std::vector<char> buffer(16384);
    const int status = ::getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
    if (found != nullptr) {
        return found->pw_name;
    }
    return status == 0 || status == ENOENT || status == ESRCH ? std::optional<std::string>("") : std::nullopt;
}

// An account comes first: a site's uids often run into the ranges that useradd hands out.
std::string user_name(std::string_view provisional) {
    const auto slash = provisional.find('/');
    const auto uid = parse_number<uid_t>(provisional.substr(0, slash)).value_or(-1);
    if (const auto name = account_name(uid); name != "") {
        return name.value_or("");
    }
    // The range may be newer than the Directory's last look at the file.
    const auto owner = slash != std::string_view::npos
                           ? std::string(provisional.substr(slash + 1))
                           : SubordinateUids(try_read_file(kSubordinateUidsPath, 1 << 26).value_or("")).owner_of(uid);
    const auto number = parse_number<uid_t>(owner);
    const auto name = number ? account_name(*number) : owner;
    return name == "" ? owner : name.value_or("");
}

// libvirt keeps NAME.xml and NAME.pid for each running domain. A helper in the domain's cgroup has only a .pid.
std::string domain_name(const std::string& provisional) {
    constexpr std::string_view kSuffix = ".xml";
    for (const auto& file : list_directory("/run/libvirt/qemu")) {
        if (!file.ends_with(kSuffix)) {
            continue;
        }
        const auto name = file.substr(0, file.size() - kSuffix.size());
        const auto pid = parse_number<int>(trim(try_read_file("/run/libvirt/qemu/" + name + ".pid").value_or("")));
        const auto cgroups = pid ? try_read_file("/proc/" + std::to_string(*pid) + "/cgroup").value_or("") : "";
        for (const auto line : split(cgroups, '\n')) {
            if (printable(job_name(line)) == provisional) {
                return "vm:" + name;
            }
        }
    }
    const auto slash = provisional.find('/');
    return slash + 1 == provisional.size() ? provisional.substr(0, slash) : "vm:" + provisional.substr(slash + 1);
}

}  // namespace

std::string look_up_on_this_host(const std::string& field, const std::string& provisional) {
    if (field == "user") {
        return user_name(provisional);
    }
    if (field == kGroupsField) {
        return join(groups_of(user_name(provisional)), ":");
    }
    return provisional.starts_with("vm:") ? domain_name(provisional)
                                          : pod_name("/var/log/pods", provisional.substr(provisional.find(':') + 1));
}

std::string pod_name(const std::string& log_directory, std::string_view uid) {
    for (const auto& directory : list_directory(log_directory)) {
        if (const auto parts = split(directory, '_'); parts.size() == 3 && parts[2] == uid) {
            return "pod:" + std::string(parts[0]) + "/" + std::string(parts[1]);
        }
    }
    return "";
}

}  // namespace inquest
