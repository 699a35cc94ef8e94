#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <tuple>

#include "core/frame.h"
#include "io/model/settings.h"
#include "io/remote/connection.h"
#include "io/remote/handshakes.h"
#include "io/remote/requests.h"
#include "io/remote/server_names.h"
#include "io/remote/socket_sampler.h"

namespace inquest {

// How the round trips to one server divided in one tick, summed over its calls.
struct ServerSplit {
    double calls = 0;
    double path_ns = 0;
    double network_ns = 0;
    double server_ns = 0;
    double bytes = 0;
    double most_loss_ns = 0;
    bool was_cut_off = false;

    // The network's part of some of those calls, which had this mean round trip and size.
    double network_part_ns(double round_trip_ns, double bytes_a_call) const;
};

// By the server's name.
using ServerSplits = std::map<std::string, ServerSplit>;

// Follows every connection of one client, and gathers the evidence that their diagnoses ask for.
class Connections {
public:
    using Namer = std::function<std::string(const rpc_row& connection)>;

    Connections(SocketReader read, Namer name, const StorageConfig& config);

    void reconfigure(const StorageConfig& config);

    // Fills the `rpc` dataset.
    ServerSplits judge(std::span<const rpc_row> rows, const std::map<std::string, ServerRequests>& requests,
                       Frame& frame);

private:
    // An address within a network namespace. Behind a proxy on this host, each port is another server.
    using ServerKey = std::tuple<std::uint32_t, std::string, std::uint16_t>;

    struct Followed {
        Connection connection;
        rpc_row last_row{};
        std::int64_t seen_ns = 0;
        bool wants_samples = false;
    };

    struct Server {
        std::optional<double> quickest_call_ns;
        std::optional<double> least_path_ns;
        std::optional<std::pair<Address, std::uint16_t>> mounted_at;
        std::set<std::uint64_t> nfs_transports;
    };

    static ServerKey key_of(const rpc_row& row);
    std::map<ServerKey, Server> survey_servers(std::span<const rpc_row> rows) const;
    void forget_and_sample(std::int64_t now_ns);

    SocketReader read_;
    Namer name_;
    std::uint32_t own_namespace_ = ServerNames().own_namespace();
    StorageConfig config_;
    std::int64_t last_tick_ns_;
    std::map<std::tuple<std::uint64_t, std::uint32_t, ServerKey>, Followed> followed_;
    Handshakes handshakes_;
    SocketSampler sampler_;
};

}  // namespace inquest
