#include "traffic/probe/device_hooks.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <fmt/core.h>

#include "base/text.h"
#include "bpf/options.h"

namespace inquest {
namespace {

constexpr std::uint32_t kFirstHandle = 0x696e7100;  // "inq"
constexpr std::uint32_t kSlots = 16;

// All filters of a priority must be of one kind, so later ones are tried if the first has another's.
constexpr std::uint32_t kPriorities = 4;

// From the kernel's bpf.h of 6.6, which is newer than the one we build with.
constexpr int kTcxIngress = 46;
constexpr int kTcxEgress = 47;
constexpr std::uint32_t kBeforeOthers = 1U << 3;

bpf_tc_hook classic_hook(int device, bool egress) {
    return {.sz = SIZE_UP_TO(bpf_tc_hook, parent),
            .ifindex = device,
            .attach_point = egress ? BPF_TC_EGRESS : BPF_TC_INGRESS};
}

bpf_tc_opts classic_filter(std::uint32_t handle, std::uint32_t priority) {
    return {.sz = SIZE_UP_TO(bpf_tc_opts, priority), .handle = handle, .priority = priority};
}

bool holds_our_program(const bpf_tc_hook& hook, bpf_tc_opts filter) {
    if (bpf_tc_query(&hook, &filter) != 0) {
        return false;
    }
    const Fd program(bpf_prog_get_fd_by_id(filter.prog_id));
    bpf_prog_info info{};
    __u32 size = sizeof info;
    // Without CAP_SYS_ADMIN the name cannot be read, and the handle must do.
    return !program ||
           (bpf_obj_get_info_by_fd(program.get(), &info, &size) == 0 && field_text(info.name).starts_with("inquest_"));
}

Fd claim_slot(std::uint32_t handle) {
    Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_un name{.sun_family = AF_UNIX};
    const auto length = fmt::format("inquest-tc-{:x}", handle).copy(name.sun_path + 1, sizeof name.sun_path - 1);
    const bool bound = ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&name),
                              offsetof(sockaddr_un, sun_path) + 1 + length) == 0;
    return bound ? std::move(socket) : Fd();
}

void remove_left_over(int device, std::uint32_t handle) {
    for (const bool egress : {false, true}) {
        for (std::uint32_t priority = 1; priority <= kPriorities; ++priority) {
            const auto hook = classic_hook(device, egress);
            if (const auto filter = classic_filter(handle, priority); holds_our_program(hook, filter)) {
                bpf_tc_detach(&hook, &filter);
            }
        }
    }
}

}  // namespace

FilterSlot::FilterSlot(const std::vector<int>& devices) {
    for (std::uint32_t handle = kFirstHandle; handle < kFirstHandle + kSlots; ++handle) {
        if (auto claim = claim_slot(handle)) {
            for (const int device : devices) {
                remove_left_over(device, handle);
            }
            if (!claim_) {
                claim_ = std::move(claim);
                handle_ = handle;
            }
        }
    }
    if (!claim_) {
        throw Error(fmt::format("{} instances of inquest are already capturing here", kSlots), "stop one of them");
    }
}

DeviceHook::DeviceHook(int device, bool egress, int program_fd, const FilterSlot* slot)
    : hook_(classic_hook(device, egress)) {
    int status = 0;
    if (slot == nullptr) {
        bpf_link_create_opts options{.sz = SIZE_UP_TO(bpf_link_create_opts, flags), .flags = kBeforeOthers};
        status = bpf_link_create(program_fd, device, static_cast<bpf_attach_type>(egress ? kTcxEgress : kTcxIngress),
                                 &options);
        link_ = Fd(status);
    } else if (status = bpf_tc_hook_create(&hook_); status == 0 || status == -EEXIST) {
        // The qdisc stays when we go: others may have put their filters on it since.
        for (std::uint32_t priority = 1; priority <= kPriorities && !filter_; ++priority) {
            auto filter = classic_filter(slot->handle(), priority);
            filter.prog_fd = program_fd;
            filter.flags = BPF_TC_F_REPLACE;
            if (status = bpf_tc_attach(&hook_, &filter); status == 0) {
                filter_ = classic_filter(slot->handle(), priority);
            }
        }
    }
    if (status < 0) {
        throw bpf_error("attach to the device", -status);
    }
}

DeviceHook::~DeviceHook() {
    if (filter_) {
        bpf_tc_detach(&hook_, &*filter_);
    }
}

bool DeviceHook::replace_program(int program_fd) const {
    if (!filter_) {
        return bpf_link_update(link_.get(), program_fd, nullptr) == 0;
    }
    auto filter = *filter_;
    filter.prog_fd = program_fd;
    filter.flags = BPF_TC_F_REPLACE;
    return bpf_tc_attach(&hook_, &filter) == 0;
}

bool DeviceHook::is_attached() const {
    auto filter = filter_;
    return !filter || bpf_tc_query(&hook_, &*filter) == 0;
}

}  // namespace inquest
