#include "bpf/kernel.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include <array>

#include "bpf/handles.h"

namespace inquest {

KernelTypes::KernelTypes() {
    route_libbpf_log();
    types_.reset(btf__load_vmlinux_btf());
    if (!types_) {
        throw Error("this kernel does not describe its types in /sys/kernel/btf/vmlinux",
                    "boot a kernel built with CONFIG_DEBUG_INFO_BTF, as Debian's are");
    }
}

bool KernelTypes::has_tracepoint(const std::string& name) const {
    return btf__find_by_name_kind(types_.get(), ("btf_trace_" + name).c_str(), BTF_KIND_TYPEDEF) > 0;
}

bool KernelTypes::has_function(const std::string& name) const {
    return btf__find_by_name_kind(types_.get(), name.c_str(), BTF_KIND_FUNC) > 0;
}

bool KernelTypes::has_structure(const std::string& name) const {
    return btf__find_by_name_kind(types_.get(), name.c_str(), BTF_KIND_STRUCT) > 0;
}

std::optional<int> KernelTypes::parameter_count(const std::string& function) const {
    const int id = btf__find_by_name_kind(types_.get(), function.c_str(), BTF_KIND_FUNC);
    if (id <= 0) {
        return std::nullopt;
    }
    return btf_vlen(btf__type_by_id(types_.get(), btf__type_by_id(types_.get(), id)->type));
}

bool KernelTypes::preempts_tracepoints() const {
    // SRCU then guards all tracepoints, in its fast form, which counts in an srcu_ctr.
    return btf__find_by_name_kind(types_.get(), "tracepoint_srcu_srcu_data", BTF_KIND_VAR) > 0 &&
           has_structure("srcu_ctr");
}

std::optional<std::uint32_t> KernelTypes::enum_value(std::string_view name) const {
    for (__u32 id = 1; id < btf__type_cnt(types_.get()); ++id) {
        const btf_type* found = btf__type_by_id(types_.get(), id);
        for (int i = 0; btf_is_enum(found) && i < btf_vlen(found); ++i) {
            if (name == btf__name_by_offset(types_.get(), btf_enum(found)[i].name_off)) {
                return btf_enum(found)[i].val;
            }
        }
    }
    return std::nullopt;
}

std::string kernel_release() {
    utsname names{};
    ::uname(&names);
    return names.release;
}

std::string cgroup_mount() {
    if (const Handle<FILE, endmntent> mounts{::setmntent("/proc/self/mounts", "re")}) {
        while (const mntent* entry = ::getmntent(mounts.get())) {
            if (std::string_view(entry->mnt_type) == "cgroup2") {
                return entry->mnt_dir;
            }
        }
    }
    throw Error("cgroup v2 is not mounted here",
                "mount -t cgroup2 none /sys/fs/cgroup; `ip netns exec` hides it, `nsenter --net` does not");
}

Fd open_cgroup(const std::string& directory) {
    const auto path = directory.empty() ? cgroup_mount() : directory;
    Fd fd(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!fd) {
        const int code = errno;
        throw bad_input(system_error("open the cgroup " + path, code).what());
    }
    if (struct statfs about{}; ::fstatfs(fd.get(), &about) != 0 || about.f_type != CGROUP2_SUPER_MAGIC) {
        throw bad_input(path + " is not a cgroup v2 directory", "`findmnt -t cgroup2` shows where they are");
    }
    return fd;
}

std::uint64_t cgroup_id(const Fd& directory) {
    struct stat about{};
    if (::fstat(directory.get(), &about) != 0) {
        throw system_error("identify a cgroup");
    }
    return about.st_ino;
}

bool has_capability(int capability) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> sets{};
    return ::syscall(SYS_capget, &header, sets.data()) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}

}  // namespace inquest
