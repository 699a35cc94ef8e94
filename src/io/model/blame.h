// Which part of a latency is to blame. An agent asks it of a connection, and the diagnosis of a subject.
#pragma once

#include <optional>
#include <string_view>

namespace inquest::io {

// Of one request, or summed over several.
struct Parts {
    double queue_ns = 0;
    double network_ns = 0;
    double server_ns = 0;

    double round_trip_ns() const { return network_ns + server_ns; }
    double total_ns() const { return queue_ns + round_trip_ns(); }
    double largest_ns() const;

    void add(const Parts& other, double times = 1);
    Parts scaled(double factor) const;
};

enum class Part { queue, network, server };

// Latency is slow from this many times its usual level on.
constexpr double kSlowRatio = 2;

// From this ratio on, latency is no longer as usual, so what rose is to blame and not what is largest.
constexpr double kUnusualRatio = 1.3;

// A rise of a few microseconds is none, whatever its ratio.
bool has_risen(double ns, double usual_ns, double ratio);

Part part_to_blame(const Parts& parts, const std::optional<Parts>& usual, double backstop_ns);

// "queue", "network", "server", "device" or "unreachable". Empty for a state that blames none of these.
std::string_view cause_of(std::string_view state);

// Whether the network loses packets or is saturated.
bool is_congested(std::string_view state);

}  // namespace inquest::io
