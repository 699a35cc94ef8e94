// Function probes through one kprobe-multi session. The kernel takes them away when the link's descriptor closes.
#include <linux/bpf.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>

#include <bpf/bpf.h>

#include "bpf/kernel.h"
#include "calls.skel.h"
#include "calls_with_context.skel.h"
#include "trace/capture/engine.h"

namespace inquest::trace {
namespace {

// Both are newer than Debian 12's headers: BPF_TRACE_KPROBE_SESSION, and bpf_link_info as kprobe-multi fills it.
constexpr auto kKprobeSession = static_cast<bpf_attach_type>(56);

struct KprobeLinkInfo {
    std::uint32_t type;
    std::uint32_t id;
    std::uint32_t program;
    std::uint64_t addresses;
    std::uint32_t count;
    std::uint32_t flags;
    std::uint64_t missed;
};

template <class Calls>
class KprobeEngine : public Engine {
public:
    KprobeEngine(const std::vector<Probe>& functions, const Follower& follower, bool pools_hooks)
        : probe_(load_skeleton<Calls>("function", [&](Calls& unloaded) {
              bpf_map__reuse_fd(unloaded.maps.state, follower.state_map());
              bpf_map__reuse_fd(unloaded.maps.lanes, follower.lanes_map());
              bpf_map__reuse_fd(unloaded.maps.events, follower.events_map());
              bpf_map__reuse_fd(unloaded.maps.batches, follower.batches_map());
              bpf_program__set_expected_attach_type(unloaded.progs.on_call, kKprobeSession);
          })) {
        std::vector<std::uint64_t> addresses(functions.size());
        std::ranges::transform(functions, addresses.begin(), &Probe::address);
        // Until Linux 6.13, all threads share a pool of two return hooks for each address and CPU, and a call that
        // sleeps keeps its hook. An address that is given twice is probed once, and makes the pool larger.
        constexpr std::size_t kFewestHooks = 32'768;
        for (std::size_t place = 0; pools_hooks && addresses.size() * possible_cpus() * 2 < kFewestHooks; ++place) {
            addresses.push_back(addresses[place]);
        }

        // libbpf 1.1 refuses to pass on an attach type that it does not know.
        bpf_attr request;
        std::memset(&request, 0, sizeof request);
        request.link_create.prog_fd = bpf_program__fd(probe_->progs.on_call);
        request.link_create.attach_type = kKprobeSession;
        request.link_create.kprobe_multi.cnt = addresses.size();
        request.link_create.kprobe_multi.addrs = reinterpret_cast<std::uintptr_t>(addresses.data());
        link_ = Fd(static_cast<int>(syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request)));
        if (!link_) {
            throw system_error("attach with kprobe-multi");
        }
    }

    std::uint64_t lost_events() const override {
        KprobeLinkInfo info{};
        std::uint32_t size = sizeof info;
        bpf_obj_get_info_by_fd(link_.get(), &info, &size);
        return info.missed;
    }

private:
    Skeleton<Calls> probe_;
    Fd link_;
};

}  // namespace

std::unique_ptr<Engine> attach_kprobe_multi(const std::vector<Probe>& functions, const Follower& follower) {
    const KernelTypes types;
    const auto parameters = types.parameter_count("bpf_session_is_return");
    const bool pools_hooks = types.has_structure("fprobe_rethook_node");
    if (!parameters || functions.front().address == 0) {
        throw Error("this kernel has no kprobe-multi sessions", "leave out --engine");
    }
    if (*parameters == 0) {
        return std::make_unique<KprobeEngine<calls_bpf>>(functions, follower, pools_hooks);
    }
    return std::make_unique<KprobeEngine<calls_with_context_bpf>>(functions, follower, pools_hooks);
}

std::size_t possible_cpus() {
    return static_cast<std::size_t>(std::max(1, libbpf_num_possible_cpus()));
}

}  // namespace inquest::trace
