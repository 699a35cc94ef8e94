#pragma once

#include <compare>

#include "links/ledger/slice.h"

namespace inquest::ledger {

// How long a socket's buffer, or a counter that is late, may keep a byte's two countings apart.
constexpr Seconds kBufferTime = 10;

// A service on one host, in its dealings with one remote site, in one direction.
struct Dealing {
    std::string host;
    std::string service;
    std::string site;
    bool sent = false;

    auto operator<=>(const Dealing&) const = default;
};

// The weights by which a service's measured bytes are divided.
struct Shares {
    std::map<std::string, std::uint64_t> users;
    std::uint64_t uncovered = 0;
    double estimated = 0;                   // 0 to 1: how much of the users' weight rests on a guess.
    std::map<std::string, double> doubted;  // 0 to 1: how much of each user's weight may be another's.
};

// Whether an agent knows who connected. Such an owner keeps its bytes, whatever the service at the other end counts.
bool is_known_client(const Usage& usage);

// For each slice, in the order of time, the dealings for which counters exist.
std::vector<std::map<Dealing, Shares>> service_shares(std::span<const Slice> slices, const Places& places,
                                                      const Network& network);

}  // namespace inquest::ledger
