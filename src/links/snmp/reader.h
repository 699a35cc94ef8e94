// A switch's interface counters, however they are fetched.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "links/model/settings.h"

namespace inquest {

struct Counter {
    std::uint64_t value = 0;
    bool wraps = false;  // At 32 bits. One of 64 bits that falls has been reset.
};

struct DirectionCounters {
    Counter bytes;
    std::vector<Counter> packets;  // Parts of one sum: unicast, multicast, broadcast. Empty if unknown.
    std::vector<Counter> discards;
};

struct InterfaceReading {
    std::string problem;  // If there is one, nothing else is filled in.
    std::int64_t at_ns = 0;
    std::array<DirectionCounters, 2> directions;  // In, out.
    std::uint64_t bits_per_second = 0;
    std::uint32_t if_index = 0;
    std::optional<std::uint32_t> uptime_ticks;  // Hundredths of a second.
    std::string epoch;                          // Readings that differ in it cannot be compared.
};

class CounterReader {
public:
    virtual ~CounterReader() = default;

    // Each throws if the switch as a whole does not answer.
    virtual std::vector<std::string> interface_names() = 0;
    virtual std::vector<InterfaceReading> read(const std::vector<std::string>& interfaces) = 0;

    // From any thread: ends the call in progress, and each later one.
    virtual void cancel() = 0;
};

// Neither waits for the network. An address or a secret that cannot be used is bad input.
std::unique_ptr<CounterReader> make_mib_reader(const SwitchConfig& config);
std::unique_ptr<CounterReader> make_scrape_reader(const SwitchConfig& config);

}  // namespace inquest
