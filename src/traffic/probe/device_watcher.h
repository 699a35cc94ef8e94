#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "traffic/probe/device_hooks.h"
#include "traffic/probe/probe.h"
#include "traffic/probe/tap_holders.h"
#include "traffic/probe/topology.h"

namespace inquest {

// Keeps the probe attached to the uplinks, taps and tunnels as they come and go, on a thread of its own.
class DeviceWatcher {
public:
    struct View {
        Topology topology;

        // By device. Both also hold devices that went a moment ago, whose last packets are still to be named.
        std::map<int, std::string> uplink_names;
        std::map<int, TapHolder> tap_holders;  // Of tun devices too.

        std::vector<std::string> problems;
    };

    struct Settings {
        Sites sites;
        std::vector<std::string> site_names;  // By the kernel's id, from SITE_FIRST_CONFIGURED on.
        std::vector<std::string> uplink_patterns;
    };

    DeviceWatcher(const TrafficProbe& probe, Settings settings, std::string cgroup_directory);
    ~DeviceWatcher();

    // Between these two the hooks stay, and nothing uses the probe.
    void pause();
    void resume(Settings settings);

    // While paused: moves every hook to the programs that the probe has now.
    void replace_programs() { hooks_.replace_programs(); }

    std::vector<std::string> restore_hooks() { return hooks_.restore(); }

    std::shared_ptr<const View> view() const;

private:
    void watch();
    void refresh();
    void find_holders(View& next, const View* before) const;
    void attach_devices(View& next);
    void remember_departed(View& next, const View& before);
    void describe_tunnels(const Topology& topology) const;
    void write_sites(const Topology& topology);

    const TrafficProbe& probe_;
    Settings settings_;
    std::string cgroup_directory_;
    Fd changes_;
    Fd stop_;
    DeviceHooks hooks_;
    std::map<int, std::int64_t> departed_at_ns_;
    std::map<Prefix, std::uint32_t> written_sites_;
    mutable std::mutex mutex_;
    std::shared_ptr<const View> view_;
    std::thread thread_;
};

}  // namespace inquest
