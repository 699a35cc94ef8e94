#include "traffic/probe/device_hooks.h"

#include <algorithm>
#include <span>

#include <fmt/core.h>

#include "base/text.h"
#include "bpf/options.h"

namespace inquest {
namespace {

// From the kernel's bpf.h of 6.6, which is newer than the one we build with.
constexpr int kTcxIngress = 46;
constexpr int kTcxEgress = 47;
constexpr std::uint32_t kBeforeOthers = 1U << 3;
constexpr std::size_t kMostTcxPrograms = 64;

// A program that insists on the first place keeps it.
constexpr int kMostMoves = 3;

bpf_attach_type tcx_side(bool egress) {
    return static_cast<bpf_attach_type>(egress ? kTcxEgress : kTcxIngress);
}

bpf_prog_info about_program(int fd) {
    bpf_prog_info info{};
    __u32 size = sizeof info;
    bpf_obj_get_info_by_fd(fd, &info, &size);
    return info;
}

// Without CAP_SYS_ADMIN the name cannot be read.
bool is_of_inquest(__u32 program_id) {
    const Fd program(bpf_prog_get_fd_by_id(program_id));
    return field_text(about_program(program.get()).name).starts_with("inquest_");
}

enum class Place { first, behind_another, removed };

// Nothing if the device has gone.
std::optional<Place> place_on(int device, bool egress, int program_fd) {
    std::array<__u32, kMostTcxPrograms> ids{};
    __u32 count = ids.size();
    __u32 flags = 0;
    if (bpf_prog_query(device, tcx_side(egress), 0, &flags, ids.data(), &count) < 0) {
        return std::nullopt;
    }
    const std::span attached(ids.data(), count);
    const auto ours = std::ranges::find(attached, about_program(program_fd).id);
    return ours == attached.end()                               ? Place::removed
           : std::all_of(attached.begin(), ours, is_of_inquest) ? Place::first
                                                                : Place::behind_another;
}

}  // namespace

Fd attach_to_device(int device, bool egress, int program_fd) {
    const bpf_link_create_opts options{.sz = SIZE_UP_TO(bpf_link_create_opts, flags), .flags = kBeforeOthers};
    const int link = bpf_link_create(program_fd, device, tcx_side(egress), &options);
    if (link < 0) {
        throw bpf_error("attach to the device", -link);
    }
    return Fd(link);
}

int DeviceHooks::program_for(const Wanted& wanted, bool egress) const {
    const auto& programs = probe_.skeleton().progs;
    const auto [in, out] = wanted.use == DEVICE_TAP      ? std::pair{programs.inquest_tap_in, programs.inquest_tap_out}
                           : wanted.use == DEVICE_TUNNEL ? std::pair{programs.inquest_tun_in, programs.inquest_tun_out}
                           : wanted.is_ethernet          ? std::pair{programs.inquest_eth_in, programs.inquest_eth_out}
                                                         : std::pair{programs.inquest_any_in, programs.inquest_any_out};
    return bpf_program__fd(egress ? out : in);
}

std::vector<std::string> DeviceHooks::set(const std::map<int, Wanted>& wanted) {
    const std::lock_guard lock(mutex_);
    auto& probe = probe_.skeleton();
    const int table = bpf_map__fd(probe.maps.watched_devices);
    const auto first = std::ranges::find(wanted, DEVICE_UPLINK, [](const auto& entry) { return entry.second.use; });
    probe.bss->first_uplink = first == wanted.end() ? 0 : first->first;

    for (auto each = attached_.begin(); each != attached_.end();) {
        const auto still = wanted.find(each->first);
        if (still != wanted.end()) {
            each->second.wanted.name = still->second.name;
        }
        if (still != wanted.end() && still->second == each->second.wanted) {
            ++each;
        } else {
            bpf_map_delete_elem(table, &each->first);
            each = attached_.erase(each);
        }
    }
    std::vector<std::string> problems;
    for (const auto& [index, device] : wanted) {
        if (attached_.contains(index)) {
            continue;
        }
        try {
            Attached attached{device};
            for (const bool egress : {false, true}) {
                if (has_hooks(device)) {
                    attached.hooks[egress].link = attach_to_device(index, egress, program_for(device, egress));
                }
            }
            const watched_device entry{device.use, static_cast<__u32>(device.counted_as)};
            if (const int status = bpf_map_update_elem(table, &index, &entry, BPF_ANY); status < 0) {
                throw bpf_error("name the device to the traffic probe", -status);
            }
            attached_.emplace(index, std::move(attached));
        } catch (const Error& error) {
            problems.push_back(fmt::format("{} is not counted: {}", device.name, error.what()));
        }
    }
    return problems;
}

// A hook that cannot be moved has lost its device, or is found by restore().
void DeviceHooks::replace_programs() {
    const std::lock_guard lock(mutex_);
    for (const auto& [index, attached] : attached_) {
        for (const bool egress : {false, true}) {
            if (has_hooks(attached.wanted)) {
                bpf_link_update(attached.hooks[egress].link.get(), program_for(attached.wanted, egress), nullptr);
            }
        }
    }
}

std::vector<std::string> DeviceHooks::restore() {
    std::vector<std::string> events;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) {
        return events;
    }
    for (auto& [index, attached] : attached_) {
        for (const bool egress : {false, true}) {
            Hook& hook = attached.hooks[egress];
            const int program = program_for(attached.wanted, egress);
            const auto place = has_hooks(attached.wanted) ? place_on(index, egress, program) : std::nullopt;
            if (!place || place == Place::first) {
                continue;
            }
            const auto& name = attached.wanted.name;
            events.push_back(
                place == Place::removed
                    ? fmt::format("another program detached the hook on {}", name)
                    : fmt::format("another program went before the hook on {}, and may hide packets", name));
            if (place == Place::removed || hook.times_moved++ < kMostMoves) {
                hook.link = Fd();
                try {
                    hook.link = attach_to_device(index, egress, program);
                } catch (const Error& error) {
                    events.back() += fmt::format(" ({})", error.what());
                }
            }
        }
    }
    return events;
}

}  // namespace inquest
