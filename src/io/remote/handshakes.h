#pragma once

#include <map>
#include <optional>

#include "base/address.h"
#include "base/handle.h"
#include "io/remote/connection.h"

namespace inquest {

// Times TCP handshakes with servers. No data is sent and nothing waits: one tick connects, a later one looks.
class Handshakes {
public:
    explicit Handshakes(std::int64_t least_gap_ns) : least_gap_ns_(least_gap_ns) {}
    void set_least_gap_ns(std::int64_t least_gap_ns) { least_gap_ns_ = least_gap_ns; }

    // Does nothing if this server was asked too recently, or too many are being asked.
    void start(const Address& server, std::uint16_t port, std::int64_t now_ns);

    // Takes in the attempts that have ended, and forgets servers that nobody asks about.
    void collect(std::int64_t now_ns);

    std::optional<Handshake> latest(const Address& server) const;

private:
    struct Server {
        Fd attempt;
        std::int64_t started_ns = 0;
        std::optional<Handshake> latest;
    };

    std::int64_t least_gap_ns_;
    std::size_t attempts_ = 0;
    std::map<Address, Server> servers_;
};

}  // namespace inquest
