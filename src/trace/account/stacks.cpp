#include "trace/account/stacks.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.h"

namespace inquest::trace {
namespace {

// Each list has the beginnings of functions' names.
constexpr std::array<std::pair<Place, std::string_view>, 16> kPlaces{{
    {Place::file_lock,
     "locks_lock_inode_wait flock_lock_inode_wait posix_lock_inode_wait fcntl_setlk do_lock_file_wait nlmclnt_wait "
     "nlmclnt_block nlmclnt_lock nfs4_retry_setlk nfs4_proc_lock __break_lease"},
    {Place::kernel_lock, "rwsem_down_ __mutex_lock rt_mutex_ percpu_rwsem_wait __down_common __lock_sock"},
    {Place::futex, "futex_wait __futex_wait futex_do_wait futex_lock_pi __do_semtimedop do_semtimedop"},
    {Place::pipe, "pipe_read pipe_write anon_pipe_ fifo_pipe_ pipe_wait pipe_release fifo_open wait_for_partner"},
    {Place::child, "do_wait kernel_wait wait_for_vfork_done do_notify_parent do_notify_pidfd"},
    {Place::timer, "do_nanosleep hrtimer_nanosleep timerfd_read"},
    {Place::rpc, "rpc_wait_ __rpc_execute __rpc_wait nfs4_handle_exception nfs4_delay nfs4_wait_clnt p9_"},
    {Place::local_socket, "unix_"},
    {Place::socket,
     "sk_wait_data sk_stream_wait inet_csk_accept __inet_stream_connect tcp_ udp_ udpv6_ __skb_recv_udp"},
    {Place::event, "eventfd_"},
    {Place::terminal, "n_tty_ pty_ tty_"},
    {Place::poll, "do_poll do_sys_poll do_select core_sys_select ep_poll_ do_epoll_wait io_cqring_wait read_events"},
    {Place::writeback, "balance_dirty_pages wb_wait_for_completion"},
    {Place::storage,
     "io_schedule blk_ submit_bio_wait bio_await folio_wait_ wait_on_page_ __lock_page __folio_lock __wait_on_buffer "
     "__lock_buffer rq_qos_wait __iomap_dio_rw jbd2_ wait_transaction_locked xlog_ xfs_buf_iowait "
     ""
     "inode_dio_wait nfs_"},
    {Place::signal, "sigsuspend do_sigtimedwait signalfd_ __do_sys_pause"},
    {Place::stopped, "do_signal_stop ptrace_stop do_freezer_trap get_signal __refrigerator"},
}};

constexpr std::string_view kProbes =
    "bpf_prog_ bpf_trace_run bpf_get_stack bpf_ringbuf __bpf_ __traceiter_ fprobe_ ftrace_ rethook_ arch_rethook "
    "kprobe_multi_ trace_graph_ __trace_graph function_graph_ return_to_handler ring_buffer_ rb_commit objpool_";
constexpr std::string_view kWaysToSleep =
    "__schedule schedule io_schedule wait_for_completion __wait_for_common wait_woken __wait_on_bit out_of_line_wait "
    "bit_wait msleep usleep_range __cond_resched";
constexpr std::string_view kInterrupts = "irq_exit_rcu __irq_exit_rcu common_interrupt sysvec_ asm_sysvec_";

bool begins_as_any(std::string_view name, std::string_view beginnings) {
    for (std::size_t at = 0; at < beginnings.size();) {
        const auto end = std::min(beginnings.find(' ', at), beginnings.size());
        if (name.starts_with(beginnings.substr(at, end - at))) {
            return true;
        }
        at = end + 1;
    }
    return false;
}

bool is_one_of(const std::string& name, std::string_view names) {
    const auto all = split(names, ' ');
    return std::ranges::find(all, name) != all.end();
}

// "fsync" for __x64_sys_fsync. The kernel's way into a call is often a jump, which leaves no frame.
std::string call_in(std::string_view function) {
    for (const std::string_view prefix : {"__x64_sys_", "__ia32_compat_sys_", "__ia32_sys_", "__arm64_sys_",
                                          "__do_sys_", "__se_sys_", "__sys_", "ksys_"}) {
        if (function.starts_with(prefix)) {
            return std::string(function.substr(prefix.size(), function.find('.') - prefix.size()));
        }
    }
    return function == "vfs_read" || function == "vfs_write" ? std::string(function.substr(4)) : "";
}

}  // namespace

Symbol make_symbol(std::string name, std::string subsystem) {
    const bool is_probe = begins_as_any(name, kProbes);
    const bool is_interrupt = begins_as_any(name, kInterrupts);
    return {std::move(name), std::move(subsystem), is_probe, is_interrupt};
}

Site site_of(Stack stack) {
    Site site;
    std::vector<std::string> subsystems;
    for (const Symbol* frame : stack) {
        const auto& [name, subsystem, is_probe, is_interrupt] = *frame;
        if (is_probe) {
            continue;
        }
        for (const auto& [place, beginnings] : kPlaces) {
            if (site.place == Place::unknown && begins_as_any(name, beginnings)) {
                site.place = place;
            }
        }
        if (site.function.empty() && !begins_as_any(name, kWaysToSleep)) {
            site.function = name.substr(0, name.find('.'));
        }
        if (auto call = call_in(name); !call.empty()) {
            site.call = std::move(call);
        }
        site.is_remote |= is_one_of(subsystem, "nfs sunrpc 9p");
        site.is_local |= is_one_of(subsystem, "block ext4 jbd2 xfs btrfs f2fs fat");
        if (!subsystem.empty() && subsystem != "sched" && std::ranges::count(subsystems, subsystem) == 0) {
            subsystems.insert(subsystems.begin(), subsystem);
        }
    }
    if (site.place == Place::unknown) {
        site.place = site.call == "flock"                                                            ? Place::file_lock
                     : is_one_of(site.call, "vfork clone clone3") && site.function == "kernel_clone" ? Place::child
                     : is_one_of(site.call, "io_uring_enter epoll_wait epoll_pwait")                 ? Place::poll
                                                                                                     : Place::unknown;
    }
    site.has_descriptor = is_one_of(site.call,
                                    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 fsync "
                                    "fdatasync flock fcntl fcntl64 connect accept accept4 recvfrom recvmsg recvmmsg "
                                    "sendto sendmsg sendmmsg getdents64 ftruncate fallocate");
    site.call += site.call.empty() ? "" : "()";
    site.subsystems = join(subsystems, ",");
    return site;
}

Reason running_probes() {
    return {.use = Use::kernel, .what = "inquest's probes"};
}

Reason reason_for_running(Stack stack) {
    if (stack.empty()) {
        return {.use = Use::user};
    }
    if (std::ranges::any_of(stack, &Symbol::is_interrupt)) {
        return {.use = Use::kernel, .what = "interrupts"};
    }
    // Copying, locking and the like count for whoever asked for them.
    for (const Symbol* frame : stack) {
        if (frame->is_probe) {
            return running_probes();
        }
        if (!frame->subsystem.empty()) {
            return {.use = Use::kernel, .on = frame->subsystem};
        }
    }
    return {.use = Use::kernel, .what = "other kernel code"};
}

}  // namespace inquest::trace
