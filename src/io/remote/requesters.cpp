#include "io/remote/requesters.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/apportion.h"
#include "traffic/model/datasets.h"
#include "traffic/model/timing.h"

namespace inquest {
namespace {

constexpr double kLeastDebtBytes = 1000;

// Bytes one way cause acknowledgements the other way, and each call has headers both ways.
std::uint64_t weight_of(double bytes_along, double bytes_against, double calls) {
    constexpr double kAcknowledgementShare = 0.02;
    constexpr double kHeaderBytes = 56;
    return std::llround(bytes_along + kAcknowledgementShare * bytes_against + kHeaderBytes * calls);
}

double payload_of(const Rows& traffic, std::size_t row, traffic::Value bytes, traffic::Value packets) {
    const bool is_ipv6 = traffic.key(row, traffic::peer).find(':') != std::string_view::npos;
    const double header_bytes = (is_ipv6 ? 40 : 20) + (traffic.key(row, traffic::protocol) == "udp" ? 8 : 32);
    return std::max(0.0, static_cast<double>(traffic.value(row, bytes)) -
                             header_bytes * static_cast<double>(traffic.value(row, packets)));
}

}  // namespace

void Requesters::add_port(const std::string& server, std::uint16_t port) {
    servers_[server].ports.insert(std::to_string(port));
}

void Requesters::add(const std::string& server, const OwnerName& who, const Usage& usage) {
    auto& sum = servers_[server].owners[{who.user, who.uid, who.program, who.job, who.cgroup}];
    sum.sent.ended += usage.sent.ended;
    sum.sent.in_flight += usage.sent.in_flight;
    sum.received.ended += usage.received.ended;
    sum.received.in_flight += usage.received.in_flight;
    sum.calls += usage.calls;
}

void Requesters::add(const Requests& requests) {
    const auto& counted = requests.counted;
    Usage usage{.sent = {.ended = static_cast<double>(counted.wire_sent_bytes)},
                .received = {.ended = static_cast<double>(counted.wire_received_bytes)},
                .calls = static_cast<double>(requests.ops + counted.in_flight)};
    (requests.operation == "write" ? usage.sent : usage.received).in_flight =
        static_cast<double>(counted.in_flight_bytes);
    // A request that waits to try again has nothing on the wire.
    if (requests.ops > 0 || requests.error.empty()) {
        add(requests.address, *requests.who, usage);
    }
}

Requesters::Server* Requesters::server_behind(const Rows& traffic, std::size_t row) {
    // An iSCSI session's socket is opened by root in user space, and then handed to the kernel.
    const auto program = traffic.key(row, traffic::program);
    const bool is_handed_over =
        traffic.key(row, traffic::uid) == "0" && (program.empty() || program == "iscsid" || program == "iscsistart");
    const auto user = is_handed_over ? kKernel : traffic.key(row, traffic::user);
    if (user != kKernel && (user != kUnattributed || !is_confined_)) {
        return nullptr;
    }
    const auto found = servers_.find(traffic.key(row, traffic::peer));
    if (found == servers_.end()) {
        return nullptr;
    }
    Server& server = found->second;
    const bool is_storage = user == kKernel ? server.ports.contains(traffic.key(row, traffic::port)) &&
                                                  traffic.key(row, traffic::opened) != "no"
                                            : !server.ports.empty() && traffic.key(row, traffic::protocol) == "tcp";
    return is_storage && !(server.owners.empty() && server.owners_before.empty()) ? &server : nullptr;
}

// An owner without calls in this tick stays only while it is owed bytes.
void Requesters::carry_over(Server& server) {
    for (const auto& [who, before] : server.owners_before) {
        if (server.owners.contains(who) || before.sent.owed + before.received.owed >= kLeastDebtBytes) {
            Owner& owner = server.owners[who];
            for (const auto way : {&Owner::sent, &Owner::received}) {
                (owner.*way).advanced = (before.*way).advanced;
                (owner.*way).owed = (before.*way).owed;
            }
        }
    }
}

// A call's bytes cross before it ends, on a slow link by seconds. What crossed beyond the calls that ended is an
// advance to the owners of those in flight, and is taken off when they end. The traffic is read before the calls, so a
// call may also end before its bytes are seen. Those are owed, and are paid only from what ended calls leave over.
void Requesters::find_crossed(Server& server, Way Owner::* way, double payload) {
    const auto assume = [&](double share_crossed) {
        double sum = 0;
        for (auto& [who, owner] : server.owners) {
            Way& own = owner.*way;
            own.crossed = std::max(0.0, own.ended - own.advanced + share_crossed * (own.in_flight + own.owed));
            sum += own.crossed;
        }
        return sum;
    };
    double share = 0;
    for (int bit = 1; bit <= 16; ++bit) {
        const double more = share + std::ldexp(1, -bit);
        share = assume(more) <= payload ? more : share;
    }
    const double due = assume(share);
    const double share_unseen = due > payload ? 1 - payload / due : 0;
    for (auto& [who, owner] : server.owners) {
        Way& own = owner.*way;
        const double repaid = std::min(share * own.owed, own.crossed);
        own.advanced = std::clamp(own.advanced + own.crossed - repaid - own.ended, 0.0, own.in_flight);
        // A debt fades, because its bytes may have been charged before their call was seen.
        own.owed = (own.owed - repaid) / 2 + share_unseen * own.crossed;
    }
}

void Requesters::charge(Frame& frame) {
    const Rows* measured = frame.find(traffic::dataset());
    bool any = false;
    for (std::size_t row = 0; measured != nullptr && !servers_.empty() && row < measured->size(); ++row) {
        if (Server* server = server_behind(*measured, row)) {
            server->sent_payload += payload_of(*measured, row, traffic::sent_bytes, traffic::sent_packets);
            server->received_payload += payload_of(*measured, row, traffic::received_bytes, traffic::received_packets);
            any = true;
        }
    }
    for (auto& [name, server] : servers_) {
        carry_over(server);
        find_crossed(server, &Owner::sent, server.sent_payload);
        find_crossed(server, &Owner::received, server.received_payload);
    }
    if (any) {
        Rows charged(traffic::dataset());
        std::vector<std::string_view> texts(charged.keys().size());
        for (std::size_t row = 0; row < measured->size(); ++row) {
            for (std::size_t column = 0; column < texts.size(); ++column) {
                texts[column] = measured->key(row, column);
            }
            if (const Server* server = server_behind(*measured, row)) {
                divide(*server, texts, measured->values(row), charged);
            } else {
                charged.add(charged.row(texts), *measured, row);
            }
        }
        frame.rows(traffic::dataset()) = std::move(charged);
    }
    for (auto& [name, server] : servers_) {
        server.owners_before = std::exchange(server.owners, {});
        server.sent_payload = server.received_payload = 0;
    }
    std::erase_if(servers_, [](const auto& entry) { return entry.second.owners_before.empty(); });
}

double Requesters::explained_share(const Server& server) const {
    constexpr double kAsGoodAsAll = 0.98;
    double crossed = 0;
    for (const auto& [who, owner] : server.owners) {
        crossed += owner.sent.crossed + owner.received.crossed;
    }
    const double payload = server.sent_payload + server.received_payload;
    return !is_confined_ || crossed >= kAsGoodAsAll * payload ? 1 : crossed / payload;
}

void Requesters::divide(const Server& server, std::vector<std::string_view> texts,
                        std::span<const std::uint64_t> values, Rows& charged) const {
    using Values = std::array<std::uint64_t, traffic::value_count>;
    std::vector<std::uint64_t> explained(values.begin(), values.end());
    if (const double share = explained_share(server); share < 1) {
        Values rest{};
        for (std::size_t measure = 0; measure < traffic::sent_peak; ++measure) {
            explained[measure] = static_cast<std::uint64_t>(share * static_cast<double>(values[measure]));
            rest[measure] = values[measure] - explained[measure];
        }
        traffic::share_timing(values, rest);
        charged.add(charged.row(texts), rest);
        if (share == 0) {
            return;
        }
    }
    texts[traffic::opened] = "yes";
    if (texts[traffic::port].empty()) {
        texts[traffic::port] = *server.ports.begin();
    }
    std::vector<std::size_t> rows;
    std::vector<std::uint64_t> sent;
    std::vector<std::uint64_t> received;
    for (const auto& [who, owner] : server.owners.empty() ? server.owners_before : server.owners) {
        std::copy(who.begin(), who.end(), texts.begin());
        rows.push_back(charged.row(texts));
        sent.push_back(weight_of(owner.sent.crossed, owner.received.crossed, owner.calls));
        received.push_back(weight_of(owner.received.crossed, owner.sent.crossed, owner.calls));
    }
    std::vector<Values> shares(rows.size());
    for (std::size_t measure = 0; measure < traffic::sent_peak; ++measure) {
        const bool is_inbound = measure == traffic::received_bytes || measure == traffic::received_packets;
        const auto parts = apportion(explained[measure], is_inbound ? received : sent);
        for (std::size_t i = 0; i < rows.size(); ++i) {
            shares[i][measure] = parts[i];
        }
    }
    for (std::size_t i = 0; i < rows.size(); ++i) {
        traffic::share_timing(values, shares[i]);
        charged.add(rows[i], shares[i]);
    }
}

}  // namespace inquest
