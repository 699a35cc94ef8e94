#include "identity/job.h"

#include <algorithm>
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

std::string slurm_job(const Components& path, std::string_view job_id) {
    bool under_slurm = false;
    for (std::size_t i = 0; i < path.size(); ++i) {
        const bool above_step = i + 1 < path.size() && path[i + 1].starts_with("step_");
        if (under_slurm || above_step) {
            if (const auto number = between(path[i], "job_", ""); made_of(number, kDigits)) {
                return "slurm:" + std::string(number);
            }
            if (path[i].size() == 14 && made_of(between(path[i], "s", ""), "0123456789ABCDEFGHJKMNPQRSTVWXYZ")) {
                return "slurm:" + std::string(made_of(job_id, kDigits) ? job_id : path[i]);
            }
        }
        under_slurm = under_slurm || path[i].ends_with("slurmstepd.scope") || path[i].starts_with("slurm");
    }
    return "";
}

std::string pod_job(const Components& path) {
    bool under_kubelet = false;
    for (const auto name : path) {
        under_kubelet = under_kubelet || name.find("kubepods") != std::string_view::npos;
        const auto in_slice = name.rfind("-pod");
        std::string uid(in_slice == std::string_view::npos ? between(name, "pod", "")
                                                           : between(name.substr(in_slice), "-pod", ".slice"));
        std::replace(uid.begin(), uid.end(), '_', '-');
        if (under_kubelet && !uid.empty()) {
            return "pod:" + uid;
        }
    }
    return "";
}

std::string vm_job(const Components& path) {
    for (const auto component : path) {
        const auto plain = unescape_unit(component);
        auto name = between(plain, "machine-qemu-", ".scope");
        name = name.empty() ? between(plain, "qemu-", ".libvirt-qemu") : name;
        if (const auto dash = name.find('-');
            dash != std::string_view::npos && made_of(name.substr(0, dash), kDigits)) {
            name.remove_prefix(dash + 1);
        }
        if (!name.empty()) {
            return "vm:" + std::string(name);
        }
    }
    return "";
}

std::string container_job(const Components& path) {
    constexpr std::size_t kShortId = 12;
    for (std::size_t i = 0; i < path.size(); ++i) {
        auto id = i > 0 && path[i - 1] == "docker" ? path[i] : "";
        for (const std::string_view prefix : {"docker-", "libpod-", "cri-containerd-", "crio-"}) {
            if (path[i].starts_with(prefix)) {
                id = between(path[i], prefix, path[i].ends_with(".scope") ? ".scope" : "");
            }
        }
        if (id.size() >= kShortId && made_of(id, kHexDigits)) {
            return "container:" + std::string(id.substr(0, kShortId));
        }
    }
    return "";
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
    auto job = slurm_job(path, slurm_job_id);
    for (const auto next : {pod_job, vm_job, container_job, unit_job}) {
        job = job.empty() ? next(path) : job;
    }
    return job;
}

}  // namespace inquest
