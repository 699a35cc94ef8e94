#include "trace/capture/follower.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <array>

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/text.h"
#include "bpf/kernel.h"
#include "bpf/standby.h"
#include "trace/capture/engine.h"

namespace inquest::trace {
namespace {

static_assert(TRACE_THREAD_LANES == kFirstInterruptLane);
static_assert(sizeof(trace_record) == sizeof(Event) && offsetof(trace_record, kind) == offsetof(Event, kind));
static_assert(TRACE_TRACEPOINT == static_cast<int>(EventKind::tracepoint));
static_assert(TRACE_JOIN == static_cast<int>(EventKind::join));
static_assert(TRACE_GAP_ALL == static_cast<int>(EventKind::gap_all));

constexpr std::size_t kMostNames = 100'000;
// No multiples of the kernel's tick, so that the two drift apart. Traced calls give the finer picture themselves.
constexpr std::uint64_t kSampleNs = 1'003'000;
constexpr std::uint64_t kSampleBesideCallsNs = 3'709'000;

void put(const bpf_map* map, std::uint32_t key, std::uint32_t value) {
    if (bpf_map_update_elem(bpf_map__fd(map), &key, &value, BPF_ANY) != 0) {
        throw bpf_error("tell the kernel what to follow", errno);
    }
}

// Whatever ends a state comes before what begins it, so that no lane is left open.
auto attached_programs(const follow_bpf& probe) {
    const auto& all = probe.progs;
    return std::array{all.on_work_end,   all.on_packets_done,    all.on_new_task,      all.on_exec,
                      all.on_wake,       all.on_system_call_end, all.on_work_start,    all.on_packet_received,
                      all.on_rpc_begin,  all.on_work_queued,     all.on_packet_queued, all.on_switch,
                      all.on_system_call};
}

// A skipped run of these loses no event, but at most a name. Whatever clears a note comes first.
auto origin_programs(const follow_bpf& probe) {
    const auto& all = probe.progs;
    return std::array{all.on_softirq,  all.on_hardirq,      all.on_timer,     all.on_segment, all.on_socket_state,
                      all.on_bio_done, all.on_request_done, all.on_rpc_woken, all.on_rpc_end};
}

}  // namespace

Follower::Follower(const Target& target, Options options)
    : options_(options),
      scheduling_(
          accountant_, [this](std::uint64_t address) { return symbol_at(address); },
          options.calls && !options.tracepoints) {
    const auto processes = target.cgroup() ? std::vector<pid_t>{} : target.processes();
    if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_snprintf, nullptr) == 0) {
        symbols_ = KernelSymbols::of_this_kernel();
    }
    probe_ = load_skeleton<follow_bpf>("trace", [&](follow_bpf& unloaded) {
        const auto pid_namespace = nested_pid_namespace().value_or(PidNamespace{});
        unloaded.rodata->first_system_call = target.is_command() ? SYS_execve : -1;
        unloaded.rodata->by_cgroup = target.cgroup() ? 1 : 0;
        unloaded.rodata->traces_calls = options.calls ? 1 : 0;
        std::ranges::copy(std::array<long, 3>{SYS_read, SYS_write, SYS_futex}, unloaded.rodata->plain_calls);
        unloaded.rodata->sample_ns = options.calls ? kSampleBesideCallsNs : kSampleNs;
        unloaded.rodata->own_pid = getpid();
        unloaded.rodata->pid_namespace_device = pid_namespace.device;
        unloaded.rodata->pid_namespace_inode = pid_namespace.inode;
        bpf_map__set_max_entries(unloaded.maps.events, options.buffer_bytes);
        bpf_map__set_max_entries(unloaded.maps.wanted_pids, processes.size() + 1);

        const auto& programs = unloaded.progs;
        const bool has_rpc = access("/sys/module/sunrpc", F_OK) == 0;
        bpf_program__set_autoload(programs.on_rpc_begin, has_rpc && options.calls);
        bpf_program__set_autoload(programs.on_rpc_woken, has_rpc);
        bpf_program__set_autoload(programs.on_rpc_end, has_rpc);
        bpf_program__set_autoload(programs.on_system_call, options.calls || target.is_command());
        bpf_program__set_autoload(programs.on_system_call_end, options.calls);
        bpf_program__set_autoload(programs.on_work_end, options.calls);
        bpf_program__set_autoload(programs.name_address, !symbols_);
        bpf_program__set_autoload(programs.on_tracepoint, options.tracepoints);
        for (auto* program : {programs.on_packet_queued, programs.on_packet_received, programs.on_packets_done}) {
            bpf_program__set_autoload(program, options.packets);
        }
        configure_standbys(unloaded);
    });
    for (const pid_t process : processes) {
        put(probe_->maps.wanted_pids, process, 1);
    }
    if (target.cgroup()) {
        put(probe_->maps.wanted_cgroup, 0, target.cgroup().get());
    }

    const auto on_record = [](void* self, void* data, std::size_t size) {
        return static_cast<Follower*>(self)->take_record(data, size);
    };
    ring_.reset(ring_buffer__new(events_map(), on_record, this, nullptr));
    if (!ring_) {
        throw bpf_error("map the trace's buffers", errno);
    }
    state_ = map_array<trace_state>(probe_->maps.state);
    make_up_for_missing_types();
}

void Follower::make_up_for_missing_types() {
    const auto known = run_once(probe_->progs.knowledge);
    if ((known & TRACE_KNOWS_CONTEXT) == 0) {
        const auto locate = [&](const KernelSymbols& symbols) {
            state_->preempt_count = symbols.address_of("__preempt_count");
            state_->per_cpu_offsets = state_->preempt_count != 0 ? symbols.address_of("__per_cpu_offset") : 0;
            return state_->per_cpu_offsets != 0;
        };
        if (!(symbols_ ? locate(*symbols_) : locate(KernelSymbols::of_this_kernel()))) {
            notices_.emplace_back(
                "this kernel does not say where its count of interrupts is, so an interrupt's work "
                "may be shown as that of the thread that it hit");
        }
    }
    if ((known & TRACE_KNOWS_RPC_TASKS) == 0 && bpf_program__autoload(probe_->progs.on_rpc_begin)) {
        notices_.emplace_back(
            "this kernel does not describe its RPC tasks, so one is followed only if the target wakes it");
    }
}

void Follower::attach(const Target& target, std::vector<Event>& events) {
    for (auto* program : origin_programs(*probe_)) {
        attach_with_standbys(probe_->obj, program, links_);
    }
    for (auto* program : attached_programs(*probe_)) {
        // The account needs a system call only to see the command start, and each one would pay for the hook.
        const bool is_brief = program == probe_->progs.on_system_call && !options_.calls;
        attach_with_standbys(probe_->obj, program, is_brief ? links_until_start_ : links_);
    }
    start_sampling();
    if (!target.is_command()) {
        adopt_threads(target, events);
    }
}

void Follower::start_sampling() {
    perf_event_attr clock{.type = PERF_TYPE_SOFTWARE, .size = sizeof clock, .config = PERF_COUNT_SW_CPU_CLOCK};
    clock.sample_period = probe_->rodata->sample_ns;
    const auto links_before = links_.size();
    for (std::size_t cpu = 0; cpu < possible_cpus(); ++cpu) {
        // It fails for a CPU that is offline. The link takes the descriptor over.
        Fd event(static_cast<int>(syscall(SYS_perf_event_open, &clock, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
        if (BpfLink link{event ? bpf_program__attach_perf_event(probe_->progs.on_sample, event.get()) : nullptr}) {
            event.release();
            links_.push_back(std::move(link));
        }
    }
    if (links_.size() == links_before) {
        notices_.emplace_back("this kernel refuses to take samples, so the time on a CPU is not divided");
    }
}

void Follower::adopt_threads(const Target& target, std::vector<Event>& events) {
    if (nested_pid_namespace()) {
        notices_.emplace_back("from inside a pid namespace, a thread's account begins when it first gives up a CPU");
        return;
    }
    const auto lanes = map_array<std::uint8_t[]>(probe_->maps.lanes);
    for (const pid_t process : target.processes()) {
        for (const pid_t thread : threads_of(process)) {
            const auto now_ns = static_cast<std::uint64_t>(monotonic_ns());
            if ((__atomic_fetch_or(&lanes[thread], TRACE_LANE_TARGET, __ATOMIC_RELAXED) & TRACE_LANE_TARGET) != 0) {
                continue;
            }
            if (!scheduling_.adopt(thread, now_ns, names_[thread])) {
                lanes[thread] = 0;
            } else if (options_.calls) {
                events.push_back({0, 1, static_cast<LaneId>(thread), EventKind::join});
            }
        }
    }
}

// A negative result stops libbpf after this record.
int Follower::take_record(const void* data, std::size_t size) noexcept {
    try {
        const auto& record = *static_cast<const trace_record*>(data);
        if (record.kind <= TRACE_SYSTEM_CALL_LEAVE) {
            // One record or a batch, each laid out as an Event.
            const auto* const first = static_cast<const Event*>(data);
            batch_->insert(batch_->end(), first, first + (size / sizeof(Event)));
            return record.time_ns > until_ns_ ? -EAGAIN : 0;
        }
        if (record.kind == TRACE_NAME) {
            const auto name = field_text(static_cast<const trace_name*>(data)->name);
            if (names_.size() < kMostNames) {
                names_[record.lane] = name;
            }
            accountant_.name(record.lane, printable(name));
            return 0;
        }
        const std::uint64_t value = scheduling_.read(record, size);
        if (options_.calls && record.kind != TRACE_SAMPLE) {
            batch_->push_back({record.time_ns, value, record.lane, static_cast<EventKind>(record.kind)});
        }
        return record.time_ns > until_ns_ ? -EAGAIN : 0;
    } catch (const std::exception&) {
        __atomic_fetch_add(&state_->lost_events, 1, __ATOMIC_RELAXED);
        return -ENOMEM;
    }
}

void Follower::read(std::uint64_t until_ns, std::vector<Event>& events) {
    batch_ = &events;
    until_ns_ = until_ns;
    ring_buffer__consume(ring_.get());
    if (accountant_.has_begun()) {
        links_until_start_.clear();
    }
}

void Follower::close_gaps(std::uint64_t now_ns) {
    if (lost_events() == 0) {
        return;
    }
    const auto lanes = map_array<std::uint8_t[]>(probe_->maps.lanes);
    for (const ThreadId thread : accountant_.threads()) {
        const auto flags = lanes[thread] & (TRACE_LANE_TARGET | TRACE_LANE_LOST_EVENTS);
        if (flags != TRACE_LANE_TARGET) {
            accountant_.gap(thread, now_ns);
        }
        if ((flags & TRACE_LANE_TARGET) == 0) {
            accountant_.end(thread, now_ns);
        }
    }
}

std::string Follower::symbol_at(std::uint64_t address) const {
    if (symbols_) {
        return symbols_->name_at(address);
    }
    run_once(probe_->progs.name_address, std::array<__u64, 1>{address});
    return std::string(field_text(probe_->bss->symbol));
}

void Follower::mute(std::uint64_t address) {
    state_->muted[(address >> 4U) % TRACE_MUTED_SLOTS] = address;
}

std::uint64_t Follower::lost_events() const {
    std::uint64_t skipped = 0;
    for (const auto* program : attached_programs(*probe_)) {
        skipped += skipped_runs(bpf_program__fd(program));
    }
    skipped -= std::min<std::uint64_t>(skipped, __atomic_load_n(&probe_->bss->handled_by_standbys, __ATOMIC_RELAXED));
    return skipped + __atomic_load_n(&state_->lost_events, __ATOMIC_RELAXED);
}

int Follower::state_map() const {
    return bpf_map__fd(probe_->maps.state);
}

int Follower::lanes_map() const {
    return bpf_map__fd(probe_->maps.lanes);
}

int Follower::events_map() const {
    return bpf_map__fd(probe_->maps.events);
}

int Follower::batches_map() const {
    return bpf_map__fd(probe_->maps.batches);
}

const bpf_program& Follower::tracepoint_program() const {
    return *probe_->progs.on_tracepoint;
}

}  // namespace inquest::trace
