// The agent's side of tally.bpf.h.
#pragma once

#include <functional>

#include "bpf/handles.h"
#include "io/capture/interned.h"
#include "io/capture/protocol.h"
#include "io/capture/request_rows.h"
#include "io/capture/tally_abi.h"

namespace inquest {

class Tally {
public:
    // The probe's own numbers in a row's key.
    struct Key {
        std::uint32_t place;
        unsigned operation;
        unsigned error;
    };

    struct Slot {
        std::uint32_t index;
        pending request;
    };

    // Fills in the server, mount, file, operation and error, and for a remote server the connection.
    using Namer = std::function<void(Requests& requests, Key key)>;

    // The probe has a program `settle`, which takes a slot, its `began_ns`, and what else that probe defines. It ends a
    // request that no longer exists, and returns whether it has.
    template <class Probe>
    Tally(std::string protocol, Probe& probe, const std::string& cgroup)
        : protocol_(std::move(protocol)),
          state_(probe.bss->tally),
          rows_(map_array<tally_row>(probe.maps.tally_rows)),
          slots_(map_array<pending>(probe.maps.pending_slots)),
          settle_(probe.progs.settle),
          owner_names_(probe, cgroup),
          parties_(state_.party_keys) {
        confine(probe.maps.watched_cgroup, cgroup);
        listen(probe.maps.events);
    }

    Tally(const Tally&) = delete;
    Tally& operator=(const Tally&) = delete;

    void report_requests_from(std::int64_t slow_request_ns);

    // Those that are not of slow requests.
    std::vector<std::vector<char>> take_events();

    std::vector<Slot> in_flight() const;
    bool settle(const Slot& slot, __u64 how = 0, __u64 ended_ns = 0) const;

    // What has ended since the last call, and what is in flight. It adds the slowest to the frame itself.
    // Those of PARTY_NOT_COUNTED have no `who`.
    std::vector<Requests> drain(const Namer& name, Frame& frame);

    void finish_tick(Tick& tick);

private:
    using Sums = std::map<std::uint64_t, std::pair<Requests, std::uint64_t>>;  // With the count of the untimed.

    void listen(const bpf_map* events);
    void take_rows(unsigned half, Sums& sums, bool are_stragglers);
    void add_in_flight(Sums& sums) const;
    void name_row(Requests& requests, std::uint64_t key, const Namer& name);
    const OwnerName& owner_of(unsigned party);

    std::string protocol_;
    tally_state& state_;
    MappedArray<tally_row> rows_;
    MappedArray<pending> slots_;
    const bpf_program* settle_;
    OwnerNames owner_names_;
    Interned parties_;
    std::map<unsigned, OwnerName> cgroups_;  // The parties of this tick that have no user.
    Handle<ring_buffer, ring_buffer__free> events_;
    std::vector<slow_event> slow_;
    std::vector<std::vector<char>> received_;
};

}  // namespace inquest
