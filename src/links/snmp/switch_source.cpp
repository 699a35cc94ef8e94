#include "links/snmp/switch_source.h"

#include <algorithm>
#include <condition_variable>
#include <future>
#include <list>

#include <fmt/core.h>

#include "base/error.h"
#include "base/periodic.h"
#include "base/text.h"
#include "base/units.h"
#include "links/snmp/track.h"

namespace inquest {
namespace {

// The interfaces that links name, sorted, and for each the fastest link's capacity, or 0.
struct Watched {
    std::vector<std::string> names;
    std::vector<double> capacities;
};

Watched watched_on(const SwitchConfig& device, const std::vector<LinkConfig>& links) {
    std::map<std::string, double> capacities;
    for (const auto& link : links) {
        for (const auto& member : link.members) {
            if (member.switch_name == device.name) {
                auto& capacity = capacities[member.interface];
                capacity = std::max(
                    capacity, member.capacity_bits_per_second.value_or(link.capacity_bits_per_second.value_or(0)));
            }
        }
    }
    Watched watched;
    for (const auto& [name, capacity] : capacities) {
        watched.names.push_back(name);
        watched.capacities.push_back(capacity);
    }
    return watched;
}

std::unique_ptr<CounterReader> make_reader(const SwitchConfig& device) {
    return device.metrics ? make_scrape_reader(device) : make_mib_reader(device);
}

// Readings of different origins cannot be compared: they may be another device's.
std::string origin_of(const SwitchConfig& device) {
    if (!device.metrics) {
        return device.address + "\n" + (device.user ? device.user->context : "");
    }
    return join(std::vector{device.metrics->endpoint.url, device.metrics->in_counter, device.metrics->out_counter},
                "\n");
}

class SwitchSource : public ReloadableSource {
public:
    SwitchSource(const SwitchConfig& device, const Watched& watched) : name_(device.name) {
        start(device, watched, make_reader(device));
    }

    ~SwitchSource() override { stop(); }

    Change prepare(const Config& config) override {
        const auto& network = config.get<Network>();
        const auto& device = *std::ranges::find(network.switches, name_, &SwitchConfig::name);
        return
            [this, device, watched = watched_on(device, network.links), reader = std::shared_ptr(make_reader(device))] {
                // A poll that is cut short loses nothing, since the counters carry on.
                stop();
                start(device, watched, reader);
            };
    }

    void collect(Tick& tick) override {
        if (tick.last) {
            stop();
            for (auto& [interface, track] : tracks_) {
                track.finish(wall_ns());
            }
        }
        backfill_.move_to(tick);
    }

private:
    void start(const SwitchConfig& device, const Watched& watched, std::shared_ptr<CounterReader> reader) {
        const bool has_moved = std::exchange(origin_, origin_of(device)) != origin_of(device);
        for (auto track = tracks_.begin(); track != tracks_.end();) {
            if (has_moved || !std::ranges::binary_search(watched.names, track->first)) {
                track->second.finish(wall_ns());
                track = tracks_.erase(track);
            } else {
                ++track;
            }
        }
        for (std::size_t i = 0; i < watched.names.size(); ++i) {
            const auto& name = watched.names[i];
            const auto [track, is_new] =
                tracks_.try_emplace(name, device, name, watched.capacities[i], backfill_, wall_ns());
            if (!is_new) {
                track->second.reconfigure(device, watched.capacities[i]);
            }
        }
        reader_ = std::move(reader);
        interfaces_ = watched.names;
        // One scrape may cost an exporter a walk of the whole switch.
        looking_ns_ = device.metrics ? 0 : device.poll_ns;
        stopping_ = false;
        if (!interfaces_.empty()) {
            thread_.emplace("switch " + name_, std::chrono::nanoseconds(device.poll_ns), [this] { take_turn(); });
        }
    }

    void stop() {
        {
            const std::lock_guard lock(mutex_);
            stopping_ = true;
        }
        stopped_.notify_one();
        reader_->cancel();
        thread_.reset();
    }

    void take_turn() {
        const auto began_ns = wall_ns();
        do {
            poll();
        } while (wait_for_look({began_ns, began_ns + looking_ns_}));
    }

    // Whether a refresh is due within this turn, and it is now time to look for it.
    bool wait_for_look(Interval turn) {
        auto look_ns = turn.until_ns;
        for (const auto& [interface, track] : tracks_) {
            look_ns = std::min(look_ns, track.next_look_ns().value_or(look_ns));
        }
        const auto now_ns = wall_ns();
        if (now_ns < turn.since_ns || std::max(look_ns, now_ns) >= turn.until_ns) {
            return false;
        }
        std::unique_lock lock(mutex_);
        return !stopped_.wait_for(lock, std::chrono::nanoseconds(look_ns - now_ns),
                                  [this] { return stopping_.load(); });
    }

    void poll() {
        std::vector<InterfaceReading> readings;
        try {
            readings = reader_->read(interfaces_);
        } catch (const std::exception& error) {
            if (stopping_) {
                return;
            }
            readings.assign(interfaces_.size(), {.problem = error.what()});
        }
        std::string problem;
        for (std::size_t i = 0; i < readings.size(); ++i) {
            if (readings[i].problem.empty()) {
                tracks_.at(interfaces_[i]).observe(readings[i]);
            } else {
                problem = readings[i].problem;
                tracks_.at(interfaces_[i]).fail(wall_ns(), problem);
            }
        }
        if (!problem.empty()) {
            throw Error(problem);
        }
    }

    std::string name_;
    std::string origin_;
    std::shared_ptr<CounterReader> reader_;
    std::vector<std::string> interfaces_;
    std::int64_t looking_ns_ = 0;  // For how long after each regular poll others may follow.
    Backfill backfill_;
    std::map<std::string, CounterTrack> tracks_;
    std::mutex mutex_;
    std::condition_variable stopped_;
    std::atomic<bool> stopping_ = false;
    std::optional<Periodic> thread_;
};

Check check_interface(const SwitchConfig& device, const InterfaceReading& reading, double capacity) {
    const auto& [in, out] = reading.directions;
    const bool narrow = in.bytes.wraps || out.bytes.wraps;
    Check check{.detail = fmt::format("{}-bit counters at {} octets in and {} out", narrow ? 32 : 64, in.bytes.value,
                                      out.bytes.value)};
    if (reading.bits_per_second > 0) {
        check.detail += ", speed " + format_bits_per_second(reading.bits_per_second);
    }
    if (in.packets.empty() || out.packets.empty()) {
        check.status = Check::Status::limited;
        check.detail += "; it counts no packets";
    }
    if (const double speed = capacity > 0 ? capacity : reading.bits_per_second; narrow && speed > 0) {
        const double wrap_ns = 0x1p32 * 8 / speed * kNsPerSecond;
        check.detail += "; at full speed they wrap in " + format_duration_ns(wrap_ns);
        if (wrap_ns <= std::max(device.poll_ns, device.refresh_ns)) {
            check.status = wrap_ns <= device.poll_ns ? Check::Status::failed : Check::Status::limited;
            check.advice = "the poll and the switch's own refresh must both be shorter than that";
        }
    }
    return check;
}

Checks check_switch(const SwitchConfig& device, const std::vector<LinkConfig>& links) {
    const auto subject = "switch " + device.name;
    Checks checks;
    try {
        const auto reader = make_reader(device);
        const auto names = reader->interface_names();
        if (names.empty()) {
            throw Error("it answers, but shows no interface",
                        device.metrics ? "check 'labels', or name 'in_counter', 'out_counter' and 'interface_label'"
                                       : "let this community or user read IF-MIB");
        }
        checks.push_back(
            {subject, Check::Status::ok, fmt::format("{} interfaces: {}", names.size(), join(names, ", "))});
        const auto watched = watched_on(device, links);
        const auto readings = reader->read(watched.names);
        for (std::size_t i = 0; i < readings.size(); ++i) {
            const auto& reading = readings[i];
            checks.push_back(reading.problem.empty()
                                 ? check_interface(device, reading, watched.capacities[i])
                                 : Check{{}, Check::Status::failed, reading.problem, suggest(watched.names[i], names)});
            checks.back().subject = subject + ", " + watched.names[i];
        }
    } catch (const Error& error) {
        checks.push_back({subject, Check::Status::failed, error.what(), error.advice()});
    }
    return checks;
}

}  // namespace

std::unique_ptr<ReloadableSource> make_switch_source(const SwitchConfig& device, const std::vector<LinkConfig>& links) {
    return std::make_unique<SwitchSource>(device, watched_on(device, links));
}

Checks check_switches(const Network& network) {
    // Side by side, since each silent switch takes seconds.
    std::list<std::future<Checks>> running;
    for (const auto& device : network.switches) {
        running.push_back(std::async(std::launch::async, check_switch, std::cref(device), std::cref(network.links)));
    }
    Checks checks;
    for (auto& one : running) {
        const auto more = one.get();
        checks.insert(checks.end(), more.begin(), more.end());
    }
    return checks;
}

}  // namespace inquest
