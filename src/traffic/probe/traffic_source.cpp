#include "traffic/probe/traffic_source.h"

#include <algorithm>
#include <atomic>

#include "bpf/drain.h"
#include "traffic/probe/balance.h"
#include "traffic/probe/queue_drops.h"
#include "traffic/probe/row_namer.h"

namespace inquest {
namespace {

constexpr std::size_t kMaxTunnelPeers = 16384;

class TrafficSource : public ReloadableSource {
public:
    TrafficSource(const Config& config, const std::string& cgroup_directory)
        : sites_(config.get<Sites>()),
          site_names_(sites_.names()),
          probe_(config.get<CaptureConfig>(), site_names_.size(), cgroup_directory),
          owners_(probe_.skeleton(), cgroup_directory),
          devices_(probe_, {sites_, site_names_, config.get<CaptureConfig>().uplinks}, cgroup_directory),
          cpu_caches_(libbpf_num_possible_cpus()) {
        probe_.attach_to_sockets();
        // What the uplinks counted while the sockets' hooks were not yet there would pass for unattributed.
        read_table(switch_tables(*devices_.view()), [](const traffic_key&, const traffic_counts&) {});
    }

    Change prepare(const Config& config) override {
        const auto site_count = config.get<Sites>().names().size();
        auto successor = std::make_shared<Skeleton<traffic_bpf>>();
        if (!probe_.fits(config.get<CaptureConfig>(), site_count)) {
            *successor = probe_.load_successor(config.get<CaptureConfig>(), site_count);
        }
        return [this, successor, sites = config.get<Sites>(), uplinks = config.get<CaptureConfig>().uplinks] {
            devices_.pause();
            if (*successor) {
                hand_over(std::move(*successor));
            }
            use_sites(sites);
            devices_.resume({sites_, site_names_, uplinks});
        };
    }

    void collect(Tick& tick) override {
        const auto view = devices_.view();
        Frame& frame = tick.frame();
        RowNamer namer(frame, *view, site_names_, owners_, tunnels_);
        KernelRows waiting;
        const auto take = [&](const traffic_key& key, const traffic_counts& counts) {
            if (!view->topology.has_tunnels()) {
                namer.add(key, counts);
                return;
            }
            // Owners' rows need what the uplinks' rows tell of tunnels, and come in no order.
            learn_tunnel(key);
            waiting.emplace_back(key, counts);
        };
        for (const auto& [key, counts] : std::exchange(handed_over_, {})) {
            take(key, counts);
        }
        const auto use = read_table(switch_tables(*view), take);
        for (const auto& [key, counts] : waiting) {
            namer.add(key, counts);
        }
        balance_.close(frame.rows(traffic::dataset()), namer.finish(), view->topology.own_site(), tick.last);
        queue_drops_.report(frame, *view, use.owned_drops);
        owners_.finish_tick(tick);
        if (!view->topology.has_tunnels() || tunnels_.size() > kMaxTunnelPeers) {
            tunnels_.clear();
        }
        report_health(tick, *view, use);
        free_site_ids();
    }

private:
    using KernelRows = std::vector<std::pair<traffic_key, traffic_counts>>;

    void hand_over(Skeleton<traffic_bpf> successor) {
        const auto earlier = probe_.hand_over(std::move(successor));
        devices_.replace_programs();
        owners_.follow(probe_.skeleton());
        barrier_.wait();
        for (const auto* table : {earlier->maps.even_table, earlier->maps.odd_table}) {
            drain_map<traffic_key, traffic_counts>(table, [&](const traffic_key& key, const traffic_counts& counts) {
                handed_over_.emplace_back(key, counts);
            });
        }
    }

    // The kernel's table may hold rows with the ids of the old sites, so each id keeps its name until that is read.
    void use_sites(const Sites& sites) {
        sites_ = sites;
        for (const auto& name : sites_.names()) {
            if (std::ranges::count(site_names_, name) == 0) {
                const auto unused = std::ranges::find(site_names_, "");
                (unused != site_names_.end() ? *unused : site_names_.emplace_back()) = name;
            }
        }
        has_new_sites_ = true;
        balance_.note_new_sites();
    }

    void free_site_ids() {
        if (std::exchange(has_new_sites_, false)) {
            std::ranges::replace_if(site_names_, [&](const std::string& name) { return !sites_.has(name); }, "");
        }
    }

    // Returns which table the programs have left.
    unsigned switch_tables(const DeviceWatcher::View& view) {
        auto& globals = *probe_.skeleton().bss;
        const unsigned left = std::atomic_ref(globals.epoch).fetch_add(1) & 1;
        queue_drops_.read(view);
        globals.uplinks_noted = 0;
        barrier_.wait();
        return left;
    }

    template <class Take>
    table_use read_table(unsigned odd, Take take) {
        auto& probe = probe_.skeleton();
        drain_map<traffic_key, traffic_counts>(odd != 0 ? probe.maps.odd_table : probe.maps.even_table, take);
        const int fd = bpf_map__fd(probe.maps.cpu_caches);
        for (__u32 index = odd * CPU_CACHE_KINDS * 2; index < (odd + 1) * CPU_CACHE_KINDS * 2; ++index) {
            if (bpf_map_lookup_elem(fd, &index, cpu_caches_.data()) < 0) {
                throw bpf_error("read the kernel's counts", errno);
            }
            bool any = false;
            for (auto& cache : cpu_caches_) {
                if (cache.packets != 0) {
                    traffic_counts counts{};
                    counts.bytes[index & 1] = std::exchange(cache.bytes, 0);
                    counts.packets[index & 1] = std::exchange(cache.packets, 0);
                    take(cache.key, counts);
                    any = true;
                }
            }
            if (any && bpf_map_update_elem(fd, &index, cpu_caches_.data(), BPF_ANY) < 0) {
                throw bpf_error("reset the kernel's counts", errno);
            }
        }
        return std::exchange(probe.bss->table_uses[odd], {});
    }

    void learn_tunnel(const traffic_key& key) {
        if (key.owner.program == PROGRAM_UPLINK && key.flow.port != 0) {
            tunnels_[address_of(key.flow.local)] = {address_of(key.flow.peer), key.flow.port};
        }
    }

    void report_health(Tick& tick, const DeviceWatcher::View& view, const table_use& use) const {
        Frame& frame = tick.frame();
        for (const auto& address : view.topology.own_addresses()) {
            frame.rows(addresses::dataset()).add({address.text(), view.topology.site_of_local(address)}, {1});
        }
        frame.count_loss(traffic::kSource,
                         "packets lost their port, peer or owner to (overflow): the kernel's table was full",
                         use.coarsened_packets);
        frame.count_loss(traffic::kSource, "packets were missed at one of their two hooks: the kernel's table was full",
                         use.uncounted_packets);
        for (const auto& limit : probe_.limits()) {
            frame.count_loss(traffic::kSource, "s in which " + limit.detail, 1);
        }
        for (const auto& problem : view.problems) {
            frame.count_loss(traffic::kSource, "s in which " + printable(problem), 1);
        }
        tick.cover(traffic::kSource);
    }

    Sites sites_;
    std::vector<std::string> site_names_;  // By the kernel's id. Empty where an id is free.
    bool has_new_sites_ = false;
    TrafficProbe probe_;
    ProgramBarrier barrier_;
    OwnerNames owners_;
    DeviceWatcher devices_;
    std::vector<cpu_cache> cpu_caches_;
    KernelRows handed_over_;  // From the tables of earlier programs.
    Tunnels tunnels_;
    Balance balance_;
    QueueDrops queue_drops_;
};

}  // namespace

std::unique_ptr<ReloadableSource> make_traffic_source(const Config& config, const std::string& cgroup_directory) {
    return std::make_unique<TrafficSource>(config, cgroup_directory);
}

}  // namespace inquest
