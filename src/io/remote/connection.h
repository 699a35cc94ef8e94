// Splits the latency of one connection's calls, second by second, and names its state. No I/O; docs/method/rpc.md has
// the method.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "io/model/blame.h"
#include "io/remote/rpc_abi.h"

namespace inquest {

// The outcome of a TCP handshake with a server. Its kernel answers that, however busy its NFS threads are.
struct Handshake {
    enum class Outcome { answered, refused, silent };

    Outcome outcome = Outcome::silent;
    std::int64_t started_ns = 0;
    double round_trip_ns = 0;
};

// What is known of a connection after one tick.
struct ConnectionSecond {
    std::int64_t now_ns = 0;
    double span_ns = 0;
    rpc_row calls{};
    rpc_socket socket{};
    std::vector<rpc_socket> samples;  // Taken at random moments of the tick, if they were asked for.

    // Of any connection to the same server.
    std::optional<double> quickest_call_ns;
    std::optional<double> least_path_ns;
    std::optional<Handshake> handshake;

    std::optional<io::Parts> usual;  // Of calls like these.
    bool is_proxied = false;         // TCP reaches only as far as a proxy on this host.
};

// Means for each answered call.
struct Split : io::Parts {
    double path_ns = 0;  // Within network_ns.
};

struct SocketEvents {
    std::uint32_t tcp_retransmits = 0;
    std::uint32_t reconnects = 0;
    bool window_stalled = false;

    bool operator==(const SocketEvents&) const = default;
};

struct Diagnosis {
    std::optional<Split> split;
    std::string_view state;
    std::string_view reason;
    bool is_as_usual = false;  // It is ok, or slow only as it always is.
    double most_loss_ns = 0;   // That lost packets can have cost a single call.
    bool used_probe = false;
    bool wants_probe = false;
    bool wants_samples = false;
    SocketEvents socket_events;
};

class Connection {
public:
    // A part of the latency is trouble from `slow_ns` on, even if it is usual.
    explicit Connection(double slow_ns) : slow_ns_(slow_ns) {}
    void set_slow_ns(double slow_ns) { slow_ns_ = slow_ns; }

    Diagnosis judge(const ConnectionSecond& second);

    // The quickest round trip that TCP has seen on the present socket.
    std::optional<double> floor_ns() const { return floor_ns_; }

private:
    // The likeliest value, and what the evidence leaves possible.
    struct Estimate {
        double least = 0;
        double likely = 0;
        double most = 0;
    };

    struct TcpSecond {
        double segments_out = 0;
        double segments_in = 0;
        double lost = 0;
        double resent_needlessly = 0;
        double out_of_order = 0;
        double calls = 0;
    };

    struct Loss {
        bool is_lossy = false;
        double share_out = 0;
        double losses_a_call = 0;
        double doubts_a_call = 0;
    };

    void follow_socket(const ConnectionSecond& second, Diagnosis& diagnosis);
    Loss recent_loss() const;
    double tolerance_ns(double round_trip_ns) const;
    Estimate path(const ConnectionSecond& second, Diagnosis& diagnosis);
    bool may_span_a_change(double round_trip_ns, const Split& split) const;
    void judge_through_proxy(const ConnectionSecond& second, bool is_slower, Diagnosis& diagnosis);
    void judge_calls(const ConnectionSecond& second, Diagnosis& diagnosis);
    void judge_silence(const ConnectionSecond& second, Diagnosis& diagnosis) const;

    double slow_ns_;
    std::optional<rpc_socket> socket_;
    std::optional<double> floor_ns_;
    double proven_floor_ns_ = 0;  // The same where a handshake vouches for it.
    std::deque<TcpSecond> recent_;

    // The quickest call of the last busy second, and of the one that led to the handshake now in use.
    std::optional<double> quickest_ns_;
    std::optional<double> quickest_at_handshake_ns_;
    std::int64_t handshake_started_ns_ = 0;
    std::int64_t quickened_at_ns_ = 0;
    // No call of this connection tells whether the path has changed since a handshake that is older.
    std::int64_t first_seen_ns_ = INT64_MAX;

    double jitter_ns_ = 0;  // How far the quickest call moves from one second to the next.
    unsigned slower_seconds_ = 0;
    std::optional<double> usual_proxied_ns_;

    std::optional<double> transfer_ns_a_byte_;  // As last sampled.
    std::uint32_t answered_before_ = 0;
    std::int64_t sample_until_ns_ = 0;
    std::string_view state_;
    std::string_view reason_;
};

}  // namespace inquest
