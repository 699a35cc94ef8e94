#pragma once

#include <array>
#include <map>
#include <set>
#include <string>

#include "core/frame.h"
#include "io/remote/requests.h"

namespace inquest {

// The kernel's clients of NFS and remote disks share their sockets, so the traffic source gives their bytes to
// (kernel). This divides those bytes among the owners of the calls. No total changes.
class Requesters {
public:
    // RPC's own bytes in one direction.
    struct Bytes {
        double ended = 0;
        double in_flight = 0;  // An unknown part of them has crossed.
    };

    struct Usage {
        Bytes sent;
        Bytes received;
        double calls = 0;  // Ended or in flight.
    };

    // An agent confined to a cgroup sees the kernel's sockets only at the uplink, as (unattributed), and mixed with
    // what is none of its business. It takes from there as much as its own calls explain.
    explicit Requesters(bool is_confined = false) : is_confined_(is_confined) {}

    void add_port(const std::string& server, std::uint16_t port);
    void add(const std::string& server, const OwnerName& who, const Usage& usage);

    void add(const Requests& requests);

    // Rewrites the frame's traffic, and begins the next tick.
    void charge(Frame& frame);

private:
    struct Way : Bytes {
        double advanced = 0;  // Charged in earlier ticks, for calls that had not ended.
        double owed = 0;      // For calls that ended before their bytes were seen.
        double crossed = 0;   // In this tick.
    };

    struct Owner {
        Way sent;
        Way received;
        double calls = 0;
    };

    using Owners = std::map<std::array<std::string, 5>, Owner>;

    struct Server {
        std::set<std::string, std::less<>> ports;
        Owners owners;
        Owners owners_before;  // The last acknowledgements come after the last call has ended.
        double sent_payload = 0;
        double received_payload = 0;
    };

    Server* server_behind(const Rows& traffic, std::size_t row);
    static void carry_over(Server& server);
    static void find_crossed(Server& server, Way Owner::* way, double payload);
    double explained_share(const Server& server) const;
    void divide(const Server& server, std::vector<std::string_view> texts, std::span<const std::uint64_t> values,
                Rows& charged) const;

    bool is_confined_;
    std::map<std::string, Server, std::less<>> servers_;
};

}  // namespace inquest
