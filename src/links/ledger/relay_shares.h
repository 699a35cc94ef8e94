// A proxy or a bastion opens connections for its clients. Only the amounts tell whose bytes those are.
#pragma once

#include "links/ledger/slice.h"

namespace inquest::ledger {

// By its program, unless its service says otherwise.
bool is_relay(const Usage& usage);

struct RelayClient {
    // Without an agent, its user is (unwatched) and its host may be an address.
    std::string_view host, user, uid, program, job;
    std::uint64_t bytes = 0;
    std::uint64_t sure_bytes = 0;
};

// Finds the clients of the relays of one slice. It keeps pointers into its arguments.
class RelayShares {
public:
    RelayShares(const Slice& slice, const Places& places, const Network& network);

    // The parts of `link_bytes` that the process of `relay` moved for its clients, in the direction of `relay`.
    // They may add up to less.
    std::vector<RelayClient> divide(const Sighting& relay, std::uint64_t link_bytes) const;

private:
    std::vector<const Usage*> clients_of(const Usage& front) const;
    void add_clients(std::vector<RelayClient>& found, const Usage& front, bool is_download) const;

    const Places& places_;
    std::vector<Usage> fronts_;  // What relays exchanged on the connections that they accepted.
    std::map<std::array<std::string_view, 3>, std::vector<Usage>> openers_;  // By peer, protocol and port.
};

}  // namespace inquest::ledger
