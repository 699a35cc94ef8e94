#include "traffic/probe/device_watcher.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>

#include <fmt/core.h>

#include "base/log.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

// Changes come in bursts, and one reading serves a burst.
constexpr int kCalmDownMs = 50;
constexpr int kCheckHoldersMs = 1000;
constexpr std::int64_t kLookForHoldersNs = 30 * kNsPerSecond;
constexpr std::int64_t kRememberDepartedNs = 5 * kNsPerSecond;

site_prefix trie_key(const Prefix& prefix) {
    site_prefix key{.bits = prefix.bits};
    std::memcpy(key.words, prefix.address.bytes.data(), sizeof key.words);
    return key;
}

std::vector<int> held_devices(const Topology& topology) {
    std::vector<int> held(topology.taps().begin(), topology.taps().end());
    std::ranges::copy_if(topology.opaque_tunnels(), std::back_inserter(held),
                         [&](int index) { return topology.devices().at(index).kind == "tun"; });
    return held;
}

// Behind any other program's tap is a guest.
bool is_vpn(const TapHolder& holder) {
    constexpr auto kPrograms = std::to_array<std::string_view>(
        {"openvpn", "zerotier-one", "tincd", "vpnclient", "vpnserver", "fastd", "vtund", "edge", "socat", "ssh"});
    return std::ranges::count(kPrograms, holder.program) > 0;
}

}  // namespace

DeviceWatcher::DeviceWatcher(const TrafficProbe& probe, Settings settings, std::string cgroup_directory)
    : probe_(probe), cgroup_directory_(std::move(cgroup_directory)), changes_(watch_network()), hooks_(probe) {
    resume(std::move(settings));
}

DeviceWatcher::~DeviceWatcher() {
    pause();
}

void DeviceWatcher::pause() {
    if (thread_.joinable()) {
        ::eventfd_write(stop_.get(), 1);
        thread_.join();
    }
}

void DeviceWatcher::resume(Settings settings) {
    settings_ = std::move(settings);
    stop_ = Fd(::eventfd(0, EFD_CLOEXEC));
    refresh();
    thread_ = std::thread(&DeviceWatcher::watch, this);
}

std::shared_ptr<const DeviceWatcher::View> DeviceWatcher::view() const {
    const std::lock_guard lock(mutex_);
    return view_;
}

void DeviceWatcher::watch() {
    TroubleLog trouble("watching the network's devices");
    std::array<pollfd, 2> fds{{{stop_.get(), POLLIN, 0}, {changes_.get(), POLLIN, 0}}};
    bool failed = false;
    for (auto refreshed_at_ns = monotonic_ns();;) {
        const auto seen = view();
        const auto taps = held_devices(seen->topology);
        ::poll(fds.data(), fds.size(), taps.empty() && !failed ? -1 : kCheckHoldersMs);
        if (fds[0].revents != 0) {
            return;
        }
        // A tap can change hands with no notice from the kernel.
        const bool holder_unknown = std::any_of(taps.begin(), taps.end(), [&](int tap) {
            const auto holder = seen->tap_holders.find(tap);
            return holder != seen->tap_holders.end() && !departed_at_ns_.contains(tap)
                       ? !holder->second.still_holds()
                       : monotonic_ns() - refreshed_at_ns > kLookForHoldersNs;
        });
        if (fds[1].revents == 0 && !holder_unknown && !failed) {
            continue;
        }
        for (char discarded = 0; ::recv(changes_.get(), &discarded, 1, 0) >= 0 || errno == ENOBUFS;) {
        }
        try {
            refresh();
            trouble.succeeded();
            failed = false;
        } catch (const std::exception& error) {
            trouble.failed(error.what());
            failed = true;
        }
        refreshed_at_ns = monotonic_ns();
        ::poll(fds.data(), 1, kCalmDownMs);
    }
}

void DeviceWatcher::refresh() {
    const auto before = view();
    auto next = std::make_shared<View>(
        View{Topology(read_network(), settings_.sites, settings_.uplink_patterns, probe_.has_tcx())});
    write_sites(next->topology);
    describe_tunnels(next->topology);
    find_holders(*next, before.get());
    attach_devices(*next);
    if (before) {
        remember_departed(*next, *before);
    }
    const std::lock_guard lock(mutex_);
    view_ = std::move(next);
}

void DeviceWatcher::find_holders(View& next, const View* before) const {
    std::optional<std::map<std::string, TapHolder>> found;
    for (const int tap : held_devices(next.topology)) {
        if (before != nullptr && before->tap_holders.contains(tap) && before->tap_holders.at(tap).still_holds()) {
            next.tap_holders[tap] = before->tap_holders.at(tap);
            continue;
        }
        if (!found) {
            found = find_tap_holders(cgroup_directory_);
        }
        if (const auto holder = found->find(next.topology.devices().at(tap).name); holder != found->end()) {
            next.tap_holders[tap] = holder->second;
        }
    }
}

void DeviceWatcher::attach_devices(View& next) {
    const Topology& topology = next.topology;
    std::map<int, DeviceHooks::Wanted> wanted;
    for (const auto& [index, device] : topology.devices()) {
        const auto want = [&](device_use use, int counted_as) {
            wanted[index] = {device.name, use, counted_as, device.is_ethernet};
        };
        if (topology.uplinks().contains(index)) {
            want(DEVICE_UPLINK, index);
            next.uplink_names[index] = device.name;
            if (is_stacked(device) && !probe_.has_tcx()) {
                next.problems.push_back(fmt::format(
                    "what {} receives without an owner is not counted: this kernel has no tcx", device.name));
            }
        } else if (topology.taps().contains(index)) {
            const auto holder = next.tap_holders.find(index);
            want(holder != next.tap_holders.end() && is_vpn(holder->second) ? DEVICE_TUNNEL : DEVICE_TAP, index);
        } else if (topology.opaque_tunnels().contains(index)) {
            want(DEVICE_TUNNEL, index);
        } else if (topology.uplinks().contains(device.master)) {
            const auto& kind = topology.devices().at(device.master).kind;
            if (kind.empty() || kind == "bond" || kind == "team") {
                want(DEVICE_PORT, device.master);
            }
        }
    }
    std::ranges::move(hooks_.set(wanted), std::back_inserter(next.problems));
    if (topology.uplinks().empty()) {
        next.problems.emplace_back("no uplink was found, so bytes without an owner are not counted");
    }
}

void DeviceWatcher::describe_tunnels(const Topology& topology) const {
    std::uint32_t wireguard_mtu = 0;
    bool has_ipsec_devices = false;
    for (const int index : topology.opaque_tunnels()) {
        const Device& device = topology.devices().at(index);
        wireguard_mtu = std::max(wireguard_mtu, device.kind == "wireguard" ? device.mtu : 0);
        has_ipsec_devices = has_ipsec_devices || device.kind == "xfrm" || device.kind.starts_with("vti");
    }
    auto& globals = *probe_.skeleton().bss;
    globals.tunnels.wireguard_mtu = wireguard_mtu;
    globals.tunnels.has_ipsec_devices = has_ipsec_devices;
    globals.host.has_wireguard = wireguard_mtu != 0;
}

void DeviceWatcher::remember_departed(View& next, const View& before) {
    std::map<int, std::int64_t> departed;
    const auto keep = [&](auto& now, const auto& earlier) {
        for (const auto& entry : earlier) {
            const auto known = departed_at_ns_.find(entry.first);
            const auto since_ns = known != departed_at_ns_.end() ? known->second : monotonic_ns();
            if (monotonic_ns() - since_ns < kRememberDepartedNs && now.insert(entry).second) {
                departed[entry.first] = since_ns;
            }
        }
    };
    keep(next.uplink_names, before.uplink_names);
    keep(next.tap_holders, before.tap_holders);
    departed_at_ns_ = std::move(departed);
}

void DeviceWatcher::write_sites(const Topology& topology) {
    std::map<Prefix, std::uint32_t> wanted;
    const auto& names = settings_.site_names;
    for (const auto& [prefix, site] : settings_.sites.entries()) {
        wanted[prefix] = SITE_FIRST_CONFIGURED + (std::find(names.begin(), names.end(), site) - names.begin());
    }
    for (const auto& [prefix, site] : topology.inner_prefixes()) {
        wanted[prefix] = site == traffic::kLoopbackSite ? SITE_LOOPBACK : SITE_ON_HOST;
    }
    const int trie = bpf_map__fd(probe_.skeleton().maps.sites);
    for (const auto& [prefix, id] : written_sites_) {
        if (const auto key = trie_key(prefix); !wanted.contains(prefix)) {
            bpf_map_delete_elem(trie, &key);
        }
    }
    for (const auto& [prefix, id] : wanted) {
        const auto written = written_sites_.find(prefix);
        const auto key = trie_key(prefix);
        if ((written == written_sites_.end() || written->second != id) &&
            bpf_map_update_elem(trie, &key, &id, BPF_ANY) < 0) {
            throw bpf_error("give the sites to the traffic probe", errno);
        }
    }
    written_sites_ = std::move(wanted);
}

}  // namespace inquest
