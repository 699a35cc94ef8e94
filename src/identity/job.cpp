#include "identity/job.h"

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "base/text.h"

namespace inquest {
namespace {

using Components = std::vector<std::string_view>;

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kHexDigits = "0123456789abcdef";

bool made_of(std::string_view text, std::string_view letters) {
    return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

// What stands between a prefix and a suffix; empty unless both are there.
std::string_view between(std::string_view text, std::string_view prefix, std::string_view suffix) {
    if (text.size() < prefix.size() + suffix.size() || !text.starts_with(prefix) || !text.ends_with(suffix)) {
        return {};
    }
    return text.substr(prefix.size(), text.size() - prefix.size() - suffix.size());
}

std::string unescape_unit(std::string_view name) {
    std::string plain;
    while (!name.empty()) {
        unsigned code = 0;
        const bool escaped = name.starts_with("\\x") && name.size() >= 4 &&
                             std::from_chars(&name[2], &name[2] + 2, code, 16).ptr == &name[2] + 2;
        plain += escaped ? static_cast<char>(code) : name[0];
        name.remove_prefix(escaped ? 4 : 1);
    }
    return plain;
}

// One name of a cgroup's path, with those around it.
struct Place {
    std::span<const std::string_view> above;
    std::string_view name;
    std::string_view below;

    std::string_view parent() const { return above.empty() ? "" : above.back(); }
};

std::string of_kind(std::string_view kind, std::string_view name) {
    return name.empty() ? "" : std::string(kind) + ":" + std::string(name);
}

std::string slurm_job(const Place& place, std::string_view job_id) {
    const auto is_slurms = [](std::string_view name) {
        return name.ends_with("slurmstepd.scope") || name.starts_with("slurm");
    };
    if (!place.below.starts_with("step_") && std::ranges::none_of(place.above, is_slurms)) {
        return "";
    }
    if (place.name.size() == 14 && made_of(between(place.name, "s", ""), "0123456789ABCDEFGHJKMNPQRSTVWXYZ")) {
        return of_kind("slurm", made_of(job_id, kDigits) ? job_id : place.name);
    }
    const auto number = between(place.name, "job_", "");
    return of_kind("slurm", made_of(number, kDigits) ? number : "");
}

std::string pbs_job(const Place& place) {
    const bool fits =
        place.above.size() >= 2 && !between(place.above[place.above.size() - 2], "pbs", ".service").empty() &&
        (place.parent() == "jobid" || place.parent() == "jobs") && made_of(place.name.substr(0, 1), kDigits);
    return of_kind("pbs", fits ? place.name : "");
}

std::string pod_job(const Place& place) {
    const auto is_kubelets = [](std::string_view name) { return name.find("kubepods") != std::string_view::npos; };
    // containerd without systemd's driver makes one name of three: SLICE:cri-containerd:ID.
    const auto name = place.name.substr(0, place.name.find(':'));
    const auto in_slice = name.rfind("-pod");
    std::string uid(in_slice == std::string_view::npos ? between(name, "pod", "")
                                                       : between(name.substr(in_slice), "-pod", ".slice"));
    std::ranges::replace(uid, '_', '-');
    return of_kind("pod", is_kubelets(name) || std::ranges::any_of(place.above, is_kubelets) ? uid : "");
}

// libvirt calls a machine DRIVER-ID-NAME. Gives ID-NAME.
std::string libvirt_machine(std::string_view cgroup, const std::string& driver) {
    const auto plain = unescape_unit(cgroup);
    const auto name = between(plain, "machine-" + driver + "-", ".scope");
    return std::string(name.empty() ? between(plain, driver + "-", ".libvirt-" + driver) : name);
}

std::string vm_job(const Place& place) {
    if (const auto number = between(place.name, "", ".scope");
        place.parent() == "qemu.slice" && made_of(number, kDigits)) {
        return of_kind("vm", number);
    }
    auto machine = libvirt_machine(place.name, "qemu");
    if (const auto dash = machine.find('-'); dash != std::string::npos && made_of(machine.substr(0, dash), kDigits)) {
        machine[dash] = '/';
    } else if (made_of(machine, kDigits)) {
        // No letter of the name is one that a host's name may have.
        machine += '/';
    }
    return of_kind("vm", machine);
}

std::string container_by_id(const Place& place) {
    constexpr std::size_t kShortId = 12;
    auto id = place.parent() == "docker" ? place.name : "";
    for (const std::string_view prefix :
         {"docker-", "libpod-", "libpod-payload-", "cri-containerd-", "crio-", "nerdctl-"}) {
        if (place.name.starts_with(prefix)) {
            id = between(place.name, prefix, place.name.ends_with(".scope") ? ".scope" : "");
        }
    }
    return of_kind("container", id.size() >= kShortId && made_of(id, kHexDigits) ? id.substr(0, kShortId) : "");
}

std::string container_by_name(const Place& place) {
    if (place.parent() == "lxc" || place.parent() == "lxc.payload") {
        return of_kind("container", place.name);
    }
    if (const auto machine = libvirt_machine(place.name, "lxc"); !machine.empty()) {
        return of_kind("container", machine.substr(machine.find('-') + 1));
    }
    if (place.below == "payload") {
        const auto instance = between(place.name, "systemd-nspawn@", ".service");
        return of_kind("container",
                       unescape_unit(instance.empty() ? between(place.name, "machine-", ".scope") : instance));
    }
    return of_kind("container", between(place.name, "lxc.payload.", ""));
}

std::string container_job(const Place& place) {
    const auto job = container_by_id(place);
    return job.empty() ? container_by_name(place) : job;
}

std::string unit_job(const Components& path) {
    for (auto name = path.rbegin(); name != path.rend(); ++name) {
        if (name->ends_with(".service") || name->ends_with(".scope")) {
            return "unit:" + std::string(*name);
        }
    }
    return "";
}

}  // namespace

std::string job_name(std::string_view cgroup_path, std::string_view slurm_job_id) {
    const auto path = split(cgroup_path, '/');
    const auto slurm = [&](const Place& place) { return slurm_job(place, slurm_job_id); };
    // A batch system's nodes may themselves be pods or containers, and a pod is made of containers.
    const std::function<std::string(const Place&)> kinds[] = {slurm, pbs_job, pod_job, vm_job, container_job};
    for (const auto& kind : kinds) {
        for (std::size_t i = 0; i < path.size(); ++i) {
            if (auto job = kind({std::span(path).first(i), path[i], i + 1 < path.size() ? path[i + 1] : ""});
                !job.empty()) {
                return job;
            }
        }
    }
    return unit_job(path);
}

}  // namespace inquest
