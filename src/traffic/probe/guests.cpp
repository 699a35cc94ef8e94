#include "traffic/probe/guests.h"

#include <set>

namespace inquest {

// An address proves little: guests of other hosts have the same, and guests move. So the uplinks have the last word.
// What a socket here sends stays here if no uplink sent anything to that peer, and the peer is a guest.
void Guests::learn(const KernelRows& rows, bool has_stacked_guests) {
    addresses_.start_tick();
    sent_out_to_.start_tick();
    inside_.start_tick();
    looped_.start_tick();
    for (const auto& [key, counts] : rows) {
        const bool is_guest = key.flow.traits == TRAIT_GUEST || key.owner.program == PROGRAM_TAP;
        if (is_guest && key.flow.detail < DETAIL_NO_PEER && counts.packets[SENT] + counts.packets[RECEIVED] > 0) {
            addresses_.see(address_of(key.flow.local));
        }
    }
    if (addresses_.empty()) {
        return;
    }

    std::set<Pair> received;  // From, to.
    bool knows_all_peers = true;
    for (const auto& [key, counts] : rows) {
        if (!is_of_device(key)) {
            continue;
        }
        const auto local = address_of(key.flow.local);
        const auto peer = address_of(key.flow.peer);
        knows_all_peers = knows_all_peers && key.flow.detail < DETAIL_NO_PEER;
        if (counts.packets[SENT] > 0) {
            sent_out_to_.see(peer);
            looped_.forget(pair_of(local, peer));
        } else if (has_stacked_guests && key.owner.program == PROGRAM_UPLINK && addresses_.contains(peer)) {
            received.emplace(peer, local);
        }
    }
    for (const auto& [key, counts] : rows) {
        if (is_of_device(key) || key.flow.detail >= DETAIL_NO_PEER || counts.packets[SENT] <= 0 ||
            (key.flow.traits & ~TRAIT_GUEST) != 0) {
            continue;
        }
        const auto local = address_of(key.flow.local);
        const auto peer = outer_peer(key.flow);
        const bool is_known = knows_all_peers || inside_.contains(pair_of(local, peer));
        // A VM may be a router, which sends from other hosts' addresses what the uplink has received from them.
        const bool is_socket = key.owner.program != PROGRAM_TAP;
        if (is_known && !sent_out_to_.contains(peer) &&
            (addresses_.contains(peer) || (is_socket && received.contains({local, peer})))) {
            inside_.see(pair_of(local, peer));
            if (is_socket && has_stacked_guests) {
                looped_.see(pair_of(local, peer));
            }
        }
    }
}

}  // namespace inquest
