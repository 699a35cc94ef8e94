#include "trace/capture/follower.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <bpf/bpf.h>

#include "base/text.h"
#include "bpf/options.h"
#include "trace/capture/trace_abi.h"

namespace inquest::trace {
namespace {

static_assert(TRACE_THREAD_LANES == kFirstInterruptLane);
static_assert(TRACE_TRACEPOINT == static_cast<int>(EventKind::tracepoint));
static_assert(TRACE_JOIN == static_cast<int>(EventKind::join));
static_assert(TRACE_GAP_ALL == static_cast<int>(EventKind::gap_all));

constexpr std::size_t kMostNames = 100'000;

void put(const bpf_map* map, std::uint32_t key, std::uint32_t value) {
    if (bpf_map_update_elem(bpf_map__fd(map), &key, &value, BPF_ANY) != 0) {
        throw bpf_error("tell the kernel what to follow", errno);
    }
}

}  // namespace

Follower::Follower(const Target& target, Options options) {
    const auto processes = target.cgroup() ? std::vector<pid_t>{} : target.processes();
    probe_ = load_skeleton<follow_bpf>("trace", [&](follow_bpf& unloaded) {
        const auto pid_namespace = nested_pid_namespace().value_or(PidNamespace{});
        unloaded.rodata->first_system_call = target.is_command() ? SYS_execve : -1;
        unloaded.rodata->by_cgroup = target.cgroup() ? 1 : 0;
        unloaded.rodata->own_pid = getpid();
        unloaded.rodata->pid_namespace_device = pid_namespace.device;
        unloaded.rodata->pid_namespace_inode = pid_namespace.inode;
        bpf_map__set_max_entries(unloaded.maps.events, options.buffer_bytes);
        bpf_map__set_max_entries(unloaded.maps.wanted_pids, processes.size() + 1);

        const auto& programs = unloaded.progs;
        bpf_program__set_autoload(programs.on_rpc_begin, access("/sys/module/sunrpc", F_OK) == 0);
        bpf_program__set_autoload(programs.on_tracepoint, options.tracepoints);
        for (auto* program : {programs.on_packet_queued, programs.on_packet_received, programs.on_packets_done}) {
            bpf_program__set_autoload(program, options.packets);
        }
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
    void* const mapped =
        ring_ ? mmap(nullptr, sizeof *state_, PROT_READ | PROT_WRITE, MAP_SHARED, state_map(), 0) : MAP_FAILED;
    if (mapped == MAP_FAILED) {
        throw bpf_error("map the trace's buffers", errno);
    }
    state_ = static_cast<trace_state*>(mapped);
}

Follower::~Follower() {
    munmap(state_, sizeof *state_);
}

void Follower::attach() {
    // Whatever ends a state comes before what begins it, so that no lane is left open.
    const auto& programs = probe_->progs;
    for (const auto* program :
         {programs.on_work_end, programs.on_packets_done, programs.on_new_task, programs.on_exec, programs.on_wake,
          programs.on_system_call_end, programs.on_work_start, programs.on_packet_received, programs.on_rpc_begin,
          programs.on_work_queued, programs.on_packet_queued, programs.on_switch, programs.on_system_call}) {
        if (bpf_program__autoload(program)) {
            links_.push_back(inquest::attach(program));
        }
    }
}

// A negative result stops libbpf after this record.
int Follower::take_record(const void* data, std::size_t size) noexcept {
    try {
        const auto& record = *static_cast<const trace_record*>(data);
        if (size == sizeof(trace_name)) {
            if (names_.size() < kMostNames) {
                names_[record.lane] = field_text(static_cast<const trace_name*>(data)->name);
            }
            return 0;
        }
        batch_->push_back({record.time_ns, record.value, record.lane, static_cast<EventKind>(record.kind)});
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
}

std::string Follower::symbol_at(std::uint64_t address) const {
    bpf_test_run_opts run{
        .sz = SIZE_UP_TO(bpf_test_run_opts, retval), .ctx_in = &address, .ctx_size_in = sizeof address};
    if (bpf_prog_test_run_opts(bpf_program__fd(probe_->progs.name_address), &run) != 0) {
        throw bpf_error("name a kernel address", errno);
    }
    return std::string(field_text(probe_->bss->symbol));
}

void Follower::mute(std::uint64_t address) {
    state_->muted[(address >> 4U) % TRACE_MUTED_SLOTS] = address;
}

std::uint64_t Follower::lost_events() const {
    return __atomic_load_n(&state_->lost_events, __ATOMIC_RELAXED);
}

int Follower::state_map() const {
    return bpf_map__fd(probe_->maps.state);
}

int Follower::events_map() const {
    return bpf_map__fd(probe_->maps.events);
}

const bpf_program& Follower::tracepoint_program() const {
    return *probe_->progs.on_tracepoint;
}

}  // namespace inquest::trace
