#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "traffic/probe/device_hooks.h"
#include "traffic/probe/probe.h"
#include "traffic/probe/tap_holders.h"
#include "traffic/probe/topology.h"

namespace inquest {

// Keeps the probe attached to the uplinks and taps as they come and go, on a thread of its own.
class DeviceWatcher {
public:
    struct View {
        Topology topology;

        // By device. Both also hold devices that went a moment ago, whose last packets are still to be named.
        std::map<int, std::string> uplink_names;
        std::map<int, TapHolder> tap_holders;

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
    void replace_programs();

    std::shared_ptr<const View> view() const;

private:
    struct Attached {
        bool as_tap = false;
        bool is_ethernet = false;
        std::list<DeviceHook> hooks;  // In, out.
    };

    std::pair<int, int> programs_for(const Attached& attached) const;
    void watch();
    void refresh();
    void find_holders(View& next, const View* before) const;
    void attach_devices(View& next);
    void remember_departed(View& next, const View& before);
    void write_sites(const Topology& topology);

    const TrafficProbe& probe_;
    Settings settings_;
    std::string cgroup_directory_;
    Fd changes_;
    Fd stop_;
    std::optional<FilterSlot> slot_;
    std::map<int, Attached> attached_;
    std::map<int, std::int64_t> departed_at_ns_;
    std::map<Prefix, std::uint32_t> written_sites_;
    mutable std::mutex mutex_;
    std::shared_ptr<const View> view_;
    std::thread thread_;
};

}  // namespace inquest
