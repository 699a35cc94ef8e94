#include "links/flows/flow_source.h"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>

#include <algorithm>
#include <atomic>

#include <fmt/core.h>

#include "base/periodic.h"
#include "base/text.h"
#include "links/flows/collector.h"
#include "links/flows/listener.h"
#include "links/model/datasets.h"

namespace inquest {
namespace {

using flows::Collector;
using flows::Listener;
using Listeners = std::map<std::string, std::shared_ptr<Listener>>;
using SwitchAddresses = std::map<Address, std::string>;

constexpr Seconds kDoctorListens = 3;
constexpr const char* kNoOwnAddress = "this host has no address of [flows] listen";

// Of HOST, HOST:PORT or [IPV6]:PORT.
std::string host_in(std::string_view address) {
    if (address.starts_with('[')) {
        return std::string(address.substr(1, address.find(']') - 1));
    }
    return std::string(std::ranges::count(address, ':') == 1 ? address.substr(0, address.find(':')) : address);
}

// A name that cannot be looked up keeps the addresses that it had.
SwitchAddresses addresses_of(const std::vector<SwitchConfig>& switches, int flags, const SwitchAddresses& before) {
    SwitchAddresses addresses;
    for (const auto& device : switches) {
        const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_DGRAM};
        addrinfo* found = nullptr;
        if (device.address.empty()) {
            continue;
        }
        if (::getaddrinfo(host_in(device.address).c_str(), nullptr, &hints, &found) != 0) {
            std::ranges::copy_if(before, std::inserter(addresses, addresses.end()),
                                 [&](const auto& known) { return known.second == device.name; });
            continue;
        }
        const Handle<addrinfo, ::freeaddrinfo> all(found);
        for (; found != nullptr; found = found->ai_next) {
            addresses.emplace(
                found->ai_family == AF_INET
                    ? Address::from_bytes(&reinterpret_cast<sockaddr_in*>(found->ai_addr)->sin_addr, 4)
                    : Address::from_bytes(&reinterpret_cast<sockaddr_in6*>(found->ai_addr)->sin6_addr, 16),
                device.name);
        }
    }
    return addresses;
}

std::vector<ListenAddress> own_addresses(const Network& network) {
    std::vector<ListenAddress> own;
    for (const auto& [text, where] : network.flows_listen) {
        if (Listener::is_on_this_host(where)) {
            own.push_back(where);
        }
    }
    return own;
}

// Keeps the sockets that are open already.
Listeners listen_on(const Network& network, const Listeners& open) {
    Listeners listeners;
    for (const auto& where : own_addresses(network)) {
        const auto known = open.find(where.text());
        listeners[where.text()] = known != open.end() ? known->second : std::make_shared<Listener>(where);
    }
    return listeners;
}

// Waits a moment for datagrams and for questions, and deals with them.
void serve(const Listeners& listeners, Collector& collector) {
    std::vector<pollfd> waits;
    for (const auto& [where, listener] : listeners) {
        waits.insert(waits.end(), {{listener->data_fd(), POLLIN}, {listener->status_fd(), POLLIN}});
    }
    ::poll(waits.data(), waits.size(), 100);
    auto wait = waits.begin();
    for (const auto& [where, listener] : listeners) {
        if (wait++->revents != 0) {
            collector.count_overflow(
                listener->receive([&](const flows::Datagram& datagram) { collector.take(datagram); }));
        }
        if (wait++->revents != 0) {
            listener->tell_status([&] { return collector.checks(); });
        }
    }
}

class FlowSource : public ReloadableSource {
public:
    explicit FlowSource(const Network& network) : collector_(network) {
        start(network);
        resolver_.emplace("flows", std::chrono::minutes(1), [this] { look_up_switches(); });
    }

    ~FlowSource() override { stop(); }

    Change prepare(const Config& config) override {
        const auto& network = config.get<Network>();
        return [this, network] {
            stop();
            std::erase_if(listeners_, [&](const auto& open) { return !network.flows_listen.contains(open.first); });
            collector_.configure(network);
            start(network);
            resolver_->wake();
        };
    }

    void collect(Tick& tick) override {
        if (tick.last) {
            stop();
        }
        backfill_.move_to(tick);
        tick.cover(flows::kSource, is_listening_ ? "" : kNoOwnAddress);
    }

private:
    void start(const Network& network) {
        listeners_ = listen_on(network, listeners_);
        is_listening_ = !listeners_.empty();
        {
            const std::lock_guard lock(mutex_);
            switches_ = network.switches;
            addresses_ = addresses_of(switches_, AI_NUMERICHOST, addresses_);
            ++generation_;
        }
        stopping_ = false;
        thread_.emplace("flows", std::chrono::nanoseconds(1), [this, network] { serve_one_second(network); });
    }

    void stop() {
        stopping_ = true;
        thread_.reset();
        hand_over(true);
    }

    void look_up_switches() {
        std::unique_lock lock(mutex_);
        const auto [switches, before, generation] = std::tuple(switches_, addresses_, generation_);
        lock.unlock();
        auto addresses = addresses_of(switches, 0, before);
        lock.lock();
        if (generation == generation_) {
            addresses_ = std::move(addresses);
        }
    }

    void serve_one_second(const Network& network) {
        {
            const std::lock_guard lock(mutex_);
            collector_.set_addresses(addresses_);
        }
        for (const Seconds began = wall_seconds(); !stopping_ && wall_seconds() == began;) {
            serve(listeners_, collector_);
        }
        hand_over(false);
        // An address may come later than the process, or move here from another hub.
        if (listeners_.size() < network.flows_listen.size()) {
            listeners_.merge(listen_on(network, listeners_));
            is_listening_ = !listeners_.empty();
        }
    }

    // The rows are made outside the lock, for which the ticking thread would wait.
    void hand_over(bool all) {
        Tick rows;
        collector_.move_to(rows, wall_seconds() - 1, all);
        backfill_.add([&](Tick& tick) {
            tick.frames.merge(rows.frames);
            for (const auto& [start, frame] : rows.frames) {
                tick.frame_at(start).merge(frame);
            }
        });
    }

    Collector collector_;
    Listeners listeners_;
    Backfill backfill_;
    std::mutex mutex_;  // Of the next three.
    std::vector<SwitchConfig> switches_;
    SwitchAddresses addresses_;
    std::uint64_t generation_ = 0;
    std::atomic<bool> is_listening_ = false;
    std::atomic<bool> stopping_ = false;
    std::optional<Periodic> thread_;
    std::optional<Periodic> resolver_;
};

}  // namespace

std::unique_ptr<ReloadableSource> make_flow_source(const Network& network) {
    return std::make_unique<FlowSource>(network);
}

Checks check_flows(const Network& network) {
    if (network.flows_listen.empty()) {
        return {};
    }
    const auto own = own_addresses(network);
    if (own.empty()) {
        return {{"flows", Check::Status::limited, kNoOwnAddress, "run this on the hub, or correct the address"}};
    }
    std::vector<std::string> places;
    std::ranges::transform(own, std::back_inserter(places), &ListenAddress::text);
    Check first{.subject = "flows", .detail = "a collector runs on " + join(places, ", ")};
    try {
        auto checks = Listener::ask_status(own.front());
        if (!checks) {
            const auto listeners = listen_on(network, {});
            Collector collector(network);
            collector.set_addresses(addresses_of(network.switches, 0, {}));
            for (const auto until_ns = monotonic_ns() + kDoctorListens * kNsPerSecond; monotonic_ns() < until_ns;) {
                serve(listeners, collector);
            }
            checks = collector.checks();
            first.detail =
                fmt::format("no collector runs, so this listened on {} for {} s", join(places, ", "), kDoctorListens);
        }
        checks->insert(checks->begin(), first);
        return *checks;
    } catch (const Error& error) {
        return {{"flows", Check::Status::failed, error.what(), error.advice()}};
    }
}

}  // namespace inquest
