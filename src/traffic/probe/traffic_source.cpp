#include "traffic/probe/traffic_source.h"

#include <netinet/in.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "bpf/drain.h"
#include "traffic/probe/balance.h"
#include "traffic/probe/markings.h"
#include "traffic/probe/memberships.h"
#include "traffic/probe/missed_packets.h"
#include "traffic/probe/peaks.h"
#include "traffic/probe/queue_drops.h"
#include "traffic/probe/row_namer.h"

namespace inquest {
namespace {

bool has_ipvs() {
    return ::access("/proc/thread-self/net/ip_vs", F_OK) == 0;
}

// Bytes that were moved to another owner or peer leave such rows behind.
void drop_empty_rows(Rows& rows) {
    const auto is_empty = [&](std::size_t row) {
        const auto values = rows.values(row);
        return std::ranges::max(values.first(traffic::sent_peak)) == 0 && values[traffic::missed_packets] == 0;
    };
    std::vector<std::uint32_t> filled;
    for (std::uint32_t row = 0; row < rows.size(); ++row) {
        if (!is_empty(row)) {
            filled.push_back(row);
        }
    }
    if (filled.size() != rows.size()) {
        Rows kept(rows.dataset());
        kept.merge_rows(rows, filled);
        rows = std::move(kept);
    }
}

void forget_delays(KernelRows& rows) {
    for (auto& [key, counts] : rows) {
        counts.least_rtt_us = counts.queue_us = counts.waiting_us = 0;
    }
}

class TrafficSource : public ReloadableSource {
public:
    TrafficSource(const Config& config, const std::string& cgroup_directory)
        : sites_(config.get<Sites>()),
          site_names_(sites_.names()),
          probe_(config.get<CaptureConfig>(), site_names_.size(), cgroup_directory),
          owners_(probe_.skeleton(), cgroup_directory),
          devices_(probe_, {sites_, site_names_, config.get<CaptureConfig>().uplinks}, cgroup_directory),
          cpu_caches_(std::size_t{CPU_CACHE_SLOTS} * libbpf_num_possible_cpus()) {
        probe_.skeleton().bss->host.has_ipvs = has_ipvs();
        probe_.attach_to_sockets();
        // What the uplinks counted while the sockets' hooks were not yet there would pass for unattributed.
        KernelRows early;
        read_table(switch_tables(*devices_.view()), *devices_.view(), early);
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
        KernelRows rows = std::exchange(handed_over_, {});
        const auto use = read_table(switch_tables(*view), *view, rows);
        // Only now: it waits for the kernel's lock on all devices, and the second must not end late.
        const auto removal = restore_hooks();

        // What becomes of an owner's row depends on what the devices saw.
        auto& globals = *probe_.skeleton().bss;
        tunnels_.learn(rows, view->topology, globals.tunnels.esp_block_bytes);
        if (const auto block = tunnels_.esp_block_bytes()) {
            globals.host.has_ipsec = *block != 0;
            globals.tunnels.esp_block_bytes = std::max(*block, kUsualEspBlockBytes);
        }
        globals.host.has_ipvs = has_ipvs();
        guests_.learn(rows, globals.has_stacked_guests != 0);

        if (queue_drops_.holds_packets(*view)) {
            forget_delays(rows);
        }
        // Rows that are alike compress better side by side.
        const auto others = std::ranges::partition(rows, [](const auto& row) { return row.second.least_rtt_us > 0; });
        std::ranges::partition(others, [](const auto& row) { return row.first.flow.protocol == IPPROTO_TCP; });

        Frame& frame = tick.frame();
        RowNamer namer(frame, *view, site_names_, owners_, tunnels_, guests_);
        for (const auto& [key, counts] : rows) {
            namer.add(key, counts);
        }
        auto named = std::move(namer).finish();
        Rows& owned = frame.rows(traffic::dataset());
        relays_.claim_bridged(owned, std::move(named.rows_of_guests), named.uplinks, named.relayed);
        const Markings markings(rows);
        balance_.close(owned, named.uplinks, view->topology.own_site(), tick.last, markings.usual());
        const auto unpaid = relays_.charge(owned, std::move(named.relayed), tick.last);
        frame.count_loss(traffic::kSource,
                         "bytes that went through a VPN are charged to its daemon: several of its peers may have "
                         "carried them",
                         unpaid.doubtful_bytes);
        frame.count_loss(traffic::kSource,
                         "bytes could not be followed out of a container's own tunnel: they are (on host) for their "
                         "owners, and any that left the host are a daemon's or (unattributed)",
                         unpaid.hidden_bytes);
        frame.count_loss(traffic::kSource,
                         "bytes went through a tunnel whose far end is unknown: they are (unattributed) on the wire, "
                         "and (on host) for their owners",
                         named.untraced_bytes);
        markings.correct(owned);
        drop_empty_rows(owned);
        memberships_.report(frame, rows);
        missed_packets_.report(frame, view->topology);
        queue_drops_.report(frame, *view, use.owned_drops);
        owners_.finish_tick(tick);
        report_health(frame, *view, use);
        if (!std::exchange(has_ticked_, true) || tick.last) {
            frame.rows(partial_seconds::dataset()).add({traffic::kSource}, {1});
        }
        tick.cover(traffic::kSource, removal);
        free_site_ids();
    }

private:
    // Returns why this tick is a gap, if it is. The next one has begun without the hook, and so is one too.
    std::string restore_hooks() {
        const auto events = devices_.restore_hooks();
        const std::string found = probe_.restore_cgroup_hooks() ? "another program detached the hooks on sockets"
                                  : events.empty()              ? ""
                                                                : printable(events.front());
        const auto earlier = std::exchange(last_removal_, found);
        return found.empty() ? earlier : found;
    }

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
        barrier_.wait();
        const auto now_ns = monotonic_ns();
        windows_ = (now_ns - std::exchange(switched_ns_, now_ns)) / WINDOW_NS + 2;
        return left;
    }

    std::uint16_t site_id(std::string_view site) const {
        if (const auto found = std::ranges::find(site_names_, site); found != site_names_.end()) {
            return SITE_FIRST_CONFIGURED + (found - site_names_.begin());
        }
        return site == traffic::kLoopbackSite ? SITE_LOOPBACK : site == traffic::kOnHostSite ? SITE_ON_HOST : SITE_NONE;
    }

    void read_peaks(unsigned odd, const Topology& topology, KernelRows& rows) const {
        const auto& maps = probe_.skeleton().maps;
        WindowSums finished;
        drain_map<traffic_key, window_sums>(
            odd != 0 ? maps.odd_windows : maps.even_windows,
            [&](const traffic_key& key, const window_sums& sums) { finished.emplace_back(key, sums); });
        std::map<Address, std::uint16_t> sites;
        find_peaks(rows, finished, windows_, [&](const flow& path) {
            if (path.detail >= DETAIL_NO_PEER) {
                return path.site;
            }
            const auto [known, is_new] = sites.try_emplace(outer_peer(path));
            known->second = is_new ? site_id(topology.site_of_peer(known->first)) : known->second;
            return (path.traits & TRAIT_RELAYED) != 0 ? std::uint16_t{SITE_ON_HOST} : known->second;
        });
    }

    table_use read_table(unsigned odd, const DeviceWatcher::View& view, KernelRows& rows) {
        const auto take = [&](const traffic_key& key, const traffic_counts& counts) { rows.emplace_back(key, counts); };
        auto& probe = probe_.skeleton();
        const auto* table = odd != 0 ? probe.maps.odd_table : probe.maps.even_table;
        const auto& use = probe.bss->table_uses[odd];
        const std::size_t made = use.owner_rows + use.device_rows;
        const std::span<const traffic_key> listed(probe.bss->listed_rows[odd].keys, made <= LISTED_ROWS ? made : 0);
        if (drain_keys<traffic_key, traffic_counts>(table, listed, take) < made) {
            drain_map<traffic_key, traffic_counts>(table, take);
        }
        const int fd = bpf_map__fd(probe.maps.cpu_caches);
        for (__u32 index = odd; index < CPU_CACHE_KINDS * 2 * 2; index += 2) {
            const auto way = index / 2 % 2;
            if (bpf_map_lookup_elem(fd, &index, cpu_caches_.data()) < 0) {
                throw bpf_error("read the kernel's counts", errno);
            }
            bool any = false;
            for (auto& cache : cpu_caches_) {
                if (cache.packets != 0) {
                    traffic_counts counts{};
                    counts.windows[way] = {cache.window, static_cast<__u32>(cache.bytes)};
                    counts.bytes[way] = std::exchange(cache.bytes, 0);
                    counts.packets[way] = std::exchange(cache.packets, 0);
                    counts.padding[way] = std::exchange(cache.padding, 0);
                    take(cache.key, counts);
                    any = true;
                }
            }
            if (any && bpf_map_update_elem(fd, &index, cpu_caches_.data(), BPF_ANY) < 0) {
                throw bpf_error("reset the kernel's counts", errno);
            }
        }
        read_peaks(odd, view.topology, rows);
        return std::exchange(probe.bss->table_uses[odd], {});
    }

    void report_health(Frame& frame, const DeviceWatcher::View& view, const table_use& use) const {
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
    }

    Sites sites_;
    std::vector<std::string> site_names_;  // By the kernel's id. Empty where an id is free.
    bool has_new_sites_ = false;
    bool has_ticked_ = false;
    std::string last_removal_;
    TrafficProbe probe_;
    ProgramBarrier barrier_;
    OwnerNames owners_;
    DeviceWatcher devices_;
    std::vector<cpu_cache> cpu_caches_;  // Each CPU's slots.
    KernelRows handed_over_;             // From the tables of earlier programs.
    Tunnels tunnels_{{read_wireguard, read_ipsec}};
    Guests guests_;
    Relays relays_;
    Balance balance_;
    QueueDrops queue_drops_;
    MissedPackets missed_packets_;
    Memberships memberships_;
    std::int64_t switched_ns_ = 0;
    std::int64_t windows_ = 1;  // That the table last left has touched.
};

}  // namespace

std::unique_ptr<ReloadableSource> make_traffic_source(const Config& config, const std::string& cgroup_directory) {
    return std::make_unique<TrafficSource>(config, cgroup_directory);
}

}  // namespace inquest
