#include "io/model/blame.h"

#include <algorithm>

#include "io/model/shapes.h"

namespace inquest::io {

double Parts::largest_ns() const {
    return std::max({queue_ns, network_ns, server_ns});
}

void Parts::add(const Parts& other, double times) {
    queue_ns += times * other.queue_ns;
    network_ns += times * other.network_ns;
    server_ns += times * other.server_ns;
}

Parts Parts::scaled(double factor) const {
    return {queue_ns * factor, network_ns * factor, server_ns * factor};
}

bool has_risen(double ns, double usual_ns, double ratio) {
    constexpr double kLeastRiseNs = 100'000;
    return ns >= ratio * usual_ns && ns - usual_ns >= kLeastRiseNs;
}

// Calls queue behind slow ones. So the queue is to blame only while the round trip is as quick as it should be.
Part part_to_blame(const Parts& parts, const std::optional<Parts>& usual, double backstop_ns) {
    constexpr double kSlowedRoundTrip = 1.5;
    const bool has_usual = usual && has_risen(parts.total_ns(), usual->total_ns(), kUnusualRatio);
    Parts excess = parts;
    if (has_usual) {
        excess.add(*usual, -1);
    }
    const bool is_behind_slow_calls = has_usual
                                          ? has_risen(parts.round_trip_ns(), usual->round_trip_ns(), kSlowedRoundTrip)
                                          : parts.server_ns >= backstop_ns && parts.server_ns > parts.network_ns;
    if (excess.queue_ns == excess.largest_ns() && !is_behind_slow_calls) {
        return Part::queue;
    }
    return excess.network_ns >= excess.server_ns ? Part::network : Part::server;
}

std::string_view cause_of(std::string_view state) {
    if (state == rpc::kServerSlow || state == rpc::kServerRestarting) {
        return "server";
    }
    if (state == rpc::kDeviceSlow) {
        return "device";
    }
    if (state == rpc::kClientQueue) {
        return "queue";
    }
    return state.starts_with("network") ? "network" : state == rpc::kUnreachable ? rpc::kUnreachable : "";
}

bool is_congested(std::string_view state) {
    return state == rpc::kNetworkLoss || state == rpc::kNetworkSaturated;
}

}  // namespace inquest::io
