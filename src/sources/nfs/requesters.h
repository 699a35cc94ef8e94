#pragma once

#include <array>
#include <map>
#include <set>
#include <string>

#include "model/frame.h"
#include "owner/owner_names.h"

namespace inquest {

// The kernel's NFS client has one socket for all users, so the traffic source gives its bytes to (kernel).
// This divides those bytes among the owners of the calls. No total changes.
class Requesters {
public:
    struct Usage {
        double sent_bytes = 0;
        double received_bytes = 0;
        double calls = 0;  // Ended or in flight.
    };

    void add_port(const std::string& server, std::uint16_t port);
    void add(const std::string& server, const OwnerName& who, const Usage& usage);

    // Rewrites the frame's traffic, and begins the next tick.
    void charge(Frame& frame);

private:
    using Owners = std::map<std::array<std::string, 5>, Usage>;

    struct Server {
        std::set<std::string, std::less<>> ports;
        Owners owners;
        Owners owners_before;  // The last acknowledgements come after the last call has ended.
    };

    const Owners* owners_behind(const Rows& traffic, std::size_t row) const;
    static void divide(const Owners& owners, std::vector<std::string_view> texts, std::span<const std::uint64_t> values,
                       Rows& charged);

    std::map<std::string, Server, std::less<>> servers_;
};

}  // namespace inquest
