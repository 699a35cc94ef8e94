#include "traffic/probe/probe.h"

#include <linux/capability.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include <fmt/core.h>

#include "base/text.h"
#include "bpf/kernel.h"
#include "owner/probe_setup.h"
#include "traffic/probe/tunnel_config.h"

namespace inquest {
namespace {

void require_privileges() {
    std::vector<std::string> missing;
    for (const auto& [capability, name] :
         {std::pair{CAP_BPF, "CAP_BPF"}, {CAP_PERFMON, "CAP_PERFMON"}, {CAP_NET_ADMIN, "CAP_NET_ADMIN"}}) {
        if (!has_capability(capability) && (capability == CAP_NET_ADMIN || !has_capability(CAP_SYS_ADMIN))) {
            missing.emplace_back(name);
        }
    }
    if (!missing.empty()) {
        throw Error("cannot capture traffic: this process lacks the privileges " + join(missing, ", "),
                    "run as root, or grant CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN");
    }
}

bool mark_drop_reasons(const KernelTypes& kernel, traffic_bpf& probe) {
    bool any = false;
    for (const char* name : {"QDISC_DROP", "QDISC_BURST_DROP", "QDISC_OVERLIMIT", "QDISC_CONGESTED", "CAKE_FLOOD",
                             "FQ_BAND_LIMIT", "FQ_HORIZON_LIMIT", "FQ_FLOW_LIMIT"}) {
        const auto reason = kernel.enum_value(fmt::format("SKB_DROP_REASON_{}", name));
        if (reason && *reason < MAX_DROP_REASONS) {
            probe.rodata->is_qdisc_drop[*reason] = 1;
            any = true;
        }
    }
    return any;
}

// Leaves out the programs whose hooks are not there, and says what that loses.
Checks choose_hooks(const KernelTypes& kernel, traffic_bpf& probe, bool use_fentry) {
    Checks limits;
    bpf_program* each = nullptr;
    bpf_object__for_each_program(each, probe.obj) {
        if (bpf_program__type(each) == BPF_PROG_TYPE_SCHED_CLS) {
            bpf_program__set_autoload(each, kernel.has_tcx());
        }
    }
    bpf_program__set_autoload(probe.progs.device_sent, !kernel.has_tcx());
    bpf_program__set_autoload(probe.progs.device_received, !kernel.has_tcx());

    const auto choose = [&](bpf_program* program, bool available, const char* hook, const char* loss,
                            const char* since = "6.3") {
        bpf_program__set_autoload(program, available);
        if (!available && loss != nullptr) {
            limits.push_back({fmt::format("hook {}", hook), Check::Status::limited,
                              fmt::format("{} (this kernel has no {})", loss, hook),
                              fmt::format("boot Linux {} or later", since)});
        }
    };
    const bool has_recv_length = kernel.has_tracepoint("sock_recv_length");
    const bool has_fallback = !has_recv_length && use_fentry && kernel.has_function("skb_consume_udp");
    choose(probe.progs.udp_read, has_fallback, "skb_consume_udp", nullptr);
    choose(probe.progs.datagram_read, has_recv_length, "sock_recv_length",
           has_fallback ? nullptr
                        : "UDP received on an inherited socket stays with the socket's last sender or its maker");
    const bool has_sendmsg = kernel.has_tracepoint("tcp_sendmsg_locked");
    const bool has_rate_check = !has_sendmsg && use_fentry && kernel.has_function("tcp_rate_check_app_limited");
    choose(probe.progs.tcp_written, has_rate_check, "tcp_rate_check_app_limited", nullptr);
    choose(probe.progs.stream_written, has_sendmsg, "tcp_sendmsg_locked",
           has_rate_check ? nullptr : "some TCP sent on an inherited socket may stay with the socket's earlier sender",
           "6.16");
    choose(probe.progs.stream_read, kernel.has_tracepoint("tcp_rcv_space_adjust"), "tcp_rcv_space_adjust",
           "TCP received on an inherited socket stays with the socket's last sender or its maker");
    choose(probe.progs.connection_changed, kernel.has_tracepoint("inet_sock_set_state"), "inet_sock_set_state",
           "the last packets of closed connections are unattributed");
    choose(probe.progs.datagram_refused, kernel.has_tracepoint("udp_fail_queue_rcv_skb"), "udp_fail_queue_rcv_skb",
           "what a multicast subscriber's own socket drops is not known");
    const bool has_reasons = kernel.has_tracepoint("kfree_skb") && mark_drop_reasons(kernel, probe);
    const bool has_list = !has_reasons && use_fentry && kernel.has_function("kfree_skb_list");
    choose(probe.progs.packets_dropped, has_list, "kfree_skb_list", nullptr);
    choose(probe.progs.packet_dropped, has_reasons, "reasons in kfree_skb",
           has_list ? nullptr : "what the host's own queue drops is known for each interface only");
    return limits;
}

// Call it after choose_hooks().
void suit_kernel(traffic_bpf& probe) {
    constexpr std::uint32_t kSocketsByAddress = 65536;
    // It is the last to come of what the programs want of the verifier and the helpers.
    const bool has_typed_task = libbpf_probe_bpf_helper(BPF_PROG_TYPE_CGROUP_SKB, BPF_FUNC_task_pt_regs, nullptr) == 1;
    probe.rodata->has_typed_task = has_typed_task;
    probe.rodata->keeps_states_by_address = !has_typed_task || bpf_program__autoload(probe.progs.packets_dropped);
    if (probe.rodata->keeps_states_by_address) {
        bpf_map__set_max_entries(probe.maps.states_by_address, kSocketsByAddress);
    }
    if (!has_typed_task) {
        make_pointer_functions_static(probe.obj);
    }
}

std::uint32_t own_network() {
    struct stat about{};
    if (::stat("/proc/thread-self/ns/net", &about) != 0) {
        throw system_error("identify this network namespace");
    }
    return about.st_ino;
}

// So many sites can be added before the tables must be replaced.
constexpr std::size_t kSpareSites = 32;

std::uint32_t table_rows(const CaptureConfig& config, std::size_t site_count) {
    // Rows that are never refused: for each site, three without an owner and one for each of a few devices.
    // The rest is for CPUs that pass a limit at the same moment.
    const std::uint32_t reserve = (site_count + SITE_FIRST_CONFIGURED) * (3 + 8) + 512;
    return config.max_rows + config.max_rows / 8 + reserve;
}

void size_tables(traffic_bpf& probe, const CaptureConfig& config, std::size_t site_count) {
    probe.rodata->max_owner_rows = config.max_rows;
    probe.rodata->max_device_rows = config.max_rows / 8;
    for (auto* table : {probe.maps.even_table, probe.maps.odd_table}) {
        bpf_map__set_max_entries(table, table_rows(config, site_count + kSpareSites));
    }
}

std::array<bpf_program*, 3> cgroup_programs(const traffic_bpf& probe) {
    return {probe.progs.socket_made, probe.progs.socket_sent, probe.progs.socket_received};
}

}  // namespace

TrafficProbe::TrafficProbe(const CaptureConfig& config, std::size_t site_count, const std::string& cgroup_directory)
    : cgroup_(open_cgroup(cgroup_directory)) {
    require_privileges();
    const auto load = [&](bool use_fentry) {
        return load_skeleton<traffic_bpf>("traffic", [&](traffic_bpf& probe) {
            const KernelTypes kernel;
            has_tcx_ = kernel.has_tcx();
            limits_ = choose_hooks(kernel, probe, use_fentry);
            suit_kernel(probe);
            share_owner_maps(probe.obj);
            probe.rodata->own_network = own_network();
            probe.bss->tunnels.esp_block_bytes = kUsualEspBlockBytes;

            // The root cgroup's id is 1.
            probe.rodata->scope_id = cgroup_directory.empty() || cgroup_id(cgroup_) == 1 ? 0 : cgroup_id(cgroup_);
            size_tables(probe, config, site_count);
        });
    };
    try {
        skeleton_ = load(true);
    } catch (const Error&) {
        skeleton_ = load(false);
    }
    const __u32 first = 0;
    const int directory = cgroup_.get();
    if (const int status = bpf_map_update_elem(bpf_map__fd(skeleton_->maps.scope), &first, &directory, BPF_ANY);
        status < 0) {
        throw bpf_error("name the cgroup to the traffic probe", -status);
    }
}

bool TrafficProbe::fits(const CaptureConfig& config, std::size_t site_count) const {
    return config.max_rows == skeleton_->rodata->max_owner_rows &&
           table_rows(config, site_count) <= bpf_map__max_entries(skeleton_->maps.even_table);
}

Skeleton<traffic_bpf> TrafficProbe::load_successor(const CaptureConfig& config, std::size_t site_count) const {
    return load_skeleton<traffic_bpf>("traffic", [&](traffic_bpf& next) {
        std::memcpy(next.rodata, skeleton_->rodata, sizeof *next.rodata);
        ++next.rodata->generation;
        size_tables(next, config, site_count);
        bpf_program* program = nullptr;
        bpf_object__for_each_program(program, next.obj) {
            const auto* present = bpf_object__find_program_by_name(skeleton_->obj, bpf_program__name(program));
            bpf_program__set_autoload(program, bpf_program__autoload(present));
        }
        suit_kernel(next);
        bpf_map* map = nullptr;
        const bpf_map* present = nullptr;
        bpf_object__for_each_map(map, next.obj) {
            present = bpf_object__next_map(skeleton_->obj, present);
            const bool holds_constants = (bpf_map__map_flags(map) & BPF_F_RDONLY_PROG) != 0;
            if (holds_constants || map == next.maps.even_table || map == next.maps.odd_table) {
                continue;
            }
            if (const int status = bpf_map__reuse_fd(map, bpf_map__fd(present)); status < 0) {
                throw bpf_error("share the traffic probe's maps", -status);
            }
        }
    });
}

Skeleton<traffic_bpf> TrafficProbe::hand_over(Skeleton<traffic_bpf> successor) {
    auto earlier = std::exchange(skeleton_, std::move(successor));
    const auto earlier_links = std::exchange(tracepoint_links_, {});
    attach_to_tracepoints();
    std::atomic_ref(skeleton_->bss->live_generation) = skeleton_->rodata->generation;
    const auto programs = cgroup_programs(*skeleton_);
    for (std::size_t i = 0; i < programs.size(); ++i) {
        if (const int status = bpf_link__update_program(cgroup_links_.at(i).get(), programs[i]); status < 0) {
            throw bpf_error("replace a program of the cgroup", -status);
        }
    }
    return earlier;
}

void TrafficProbe::attach_to_tracepoints() {
    const auto& programs = skeleton_->progs;
    if (!has_tcx_) {
        tracepoint_links_.push_back(attach(programs.device_sent));
        tracepoint_links_.push_back(attach(programs.device_received));
    }
    for (const auto* program : {programs.stream_written, programs.tcp_written, programs.stream_read,
                                programs.datagram_read, programs.udp_read, programs.datagram_refused,
                                programs.connection_changed, programs.packet_dropped, programs.packets_dropped}) {
        try {
            if (bpf_program__autoload(program)) {
                tracepoint_links_.push_back(attach(program));
            }
        } catch (const Error& error) {
            const auto hook = fmt::format("hook {}", bpf_program__section_name(program));
            if (std::ranges::count(limits_, hook, &Check::subject) == 0) {
                limits_.push_back(
                    {hook, Check::Status::limited,
                     fmt::format("some bytes may stay with a socket's earlier owner ({})", error.what())});
            }
        }
    }
}

void TrafficProbe::attach_to_sockets() {
    attach_to_tracepoints();
    for (const auto* program : cgroup_programs(*skeleton_)) {
        cgroup_links_.push_back(attach_to_cgroup(program));
    }
}

BpfLink TrafficProbe::attach_to_cgroup(const bpf_program* program) const {
    BpfLink link{bpf_program__attach_cgroup(program, cgroup_.get())};
    if (!link) {
        throw bpf_error("attach to the cgroup", errno);
    }
    return link;
}

bool TrafficProbe::restore_cgroup_hooks() {
    const auto programs = cgroup_programs(*skeleton_);
    bool any = false;
    for (std::size_t i = 0; i < programs.size(); ++i) {
        bpf_link_info info{};
        __u32 size = sizeof info;
        if (bpf_obj_get_info_by_fd(bpf_link__fd(cgroup_links_.at(i).get()), &info, &size) == 0 &&
            info.cgroup.cgroup_id == 0) {
            cgroup_links_[i] = attach_to_cgroup(programs[i]);
            any = true;
        }
    }
    return any;
}

}  // namespace inquest
