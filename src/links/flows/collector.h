#pragma once

#include <map>

#include "core/checkup.h"
#include "links/flows/decoder.h"
#include "links/flows/flow_table.h"
#include "links/flows/long_flows.h"
#include "links/model/settings.h"

namespace inquest::flows {

// Turns the datagrams of the configured switches into rows, and keeps count of what it could not use.
class Collector {
public:
    explicit Collector(const Network& network, std::size_t long_flows = LongFlows::kUsualCount)
        : long_flows_(long_flows) {
        configure(network);
    }
    Collector(const Collector&) = delete;
    Collector& operator=(const Collector&) = delete;

    // Keeps the templates. Whatever was not moved out before is lost.
    void configure(const Network& network);

    // The addresses that switches' host names stand for, by the switch's name.
    void set_addresses(std::map<Address, std::string> addresses) { addresses_ = std::move(addresses); }

    void take(const Datagram& datagram);
    void count_overflow(std::uint64_t datagrams);

    // Call it each second. Unless `all` is set, it holds rows back while they reach far into the past, since each of
    // their seconds becomes a block in the store.
    void move_to(Tick& tick, Seconds now, bool all);

    // What has arrived from each switch since the start.
    Checks checks() const;

private:
    struct Arrivals {
        Address sender;
        std::map<Format, std::uint64_t> records;
        std::uint64_t datagrams = 0;
        std::uint64_t damaged = 0;
        std::uint32_t rate = 0;
        std::string damage;
    };

    std::optional<std::size_t> switch_at(const Address& sender) const;
    void keep(std::size_t switch_number);
    Check check_of(const SwitchConfig& device) const;

    Network network_;
    std::vector<std::string> switch_names_;
    std::map<Address, std::string> addresses_;
    Decoder decoder_;
    Decoded decoded_;
    LongFlows long_flows_;
    std::optional<FlowTable> table_;
    Seconds moved_at_ = 0;
    std::map<std::pair<std::size_t, Format>, std::uint32_t> announced_rates_;
    std::map<std::string_view, std::uint64_t> losses_;
    std::map<std::string, Arrivals> arrivals_;
    std::uint64_t from_strangers_ = 0;
    Address last_stranger_;
    std::uint64_t overflow_ = 0;
};

}  // namespace inquest::flows
