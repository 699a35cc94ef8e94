#include "sources/nfs/requesters.h"

#include <cmath>
#include <vector>

#include "model/traffic_data.h"

namespace inquest {
namespace {

// Bytes one way cause acknowledgements the other way, and each call has headers both ways.
double weight_of(const Requesters::Usage& usage, bool sent) {
    constexpr double kAcknowledgementShare = 0.02;
    constexpr double kHeaderBytes = 56;
    const double along = sent ? usage.sent_bytes : usage.received_bytes;
    const double against = sent ? usage.received_bytes : usage.sent_bytes;
    return along + kAcknowledgementShare * against + kHeaderBytes * usage.calls;
}

// Whole numbers in proportion to the weights, whose sum is exactly the total.
std::vector<std::uint64_t> apportion(std::uint64_t total, const std::vector<double>& weights) {
    double sum = 0;
    for (const double weight : weights) {
        sum += weight;
    }
    std::vector<std::uint64_t> parts;
    double so_far = 0;
    std::uint64_t given = 0;
    for (const double weight : weights) {
        so_far += weight;
        const auto upto = std::min<std::uint64_t>(total, std::llround(static_cast<double>(total) * so_far / sum));
        parts.push_back(upto - std::exchange(given, upto));
    }
    parts.back() += total - given;
    return parts;
}

}  // namespace

void Requesters::add_port(const std::string& server, std::uint16_t port) {
    servers_[server].ports.insert(std::to_string(port));
}

void Requesters::add(const std::string& server, const OwnerName& who, const Usage& usage) {
    auto& sum = servers_[server].owners[{who.user, who.uid, who.program, who.job, who.cgroup}];
    sum.sent_bytes += usage.sent_bytes;
    sum.received_bytes += usage.received_bytes;
    sum.calls += usage.calls;
}

const Requesters::Owners* Requesters::owners_behind(const Rows& traffic, std::size_t row) const {
    if (traffic.key(row, traffic::user) != kKernel) {
        return nullptr;
    }
    const auto server = servers_.find(traffic.key(row, traffic::peer));
    if (server == servers_.end() || !server->second.ports.contains(traffic.key(row, traffic::port)) ||
        traffic.key(row, traffic::opened) == "no") {
        return nullptr;
    }
    const auto& owners = server->second.owners.empty() ? server->second.owners_before : server->second.owners;
    return owners.empty() ? nullptr : &owners;
}

void Requesters::charge(Frame& frame) {
    const Rows* measured = frame.find(traffic::dataset());
    bool any = false;
    for (std::size_t row = 0; measured != nullptr && !servers_.empty() && !any && row < measured->size(); ++row) {
        any = owners_behind(*measured, row) != nullptr;
    }
    if (any) {
        Rows charged(traffic::dataset());
        std::vector<std::string_view> texts(charged.keys().size());
        for (std::size_t row = 0; row < measured->size(); ++row) {
            for (std::size_t column = 0; column < texts.size(); ++column) {
                texts[column] = measured->key(row, column);
            }
            if (const auto* owners = owners_behind(*measured, row)) {
                divide(*owners, texts, measured->values(row), charged);
            } else {
                charged.add(charged.row(texts), *measured, row);
            }
        }
        frame.rows(traffic::dataset()) = std::move(charged);
    }
    for (auto& [name, server] : servers_) {
        server.owners_before = std::exchange(server.owners, {});
    }
    std::erase_if(servers_, [](const auto& entry) { return entry.second.owners_before.empty(); });
}

void Requesters::divide(const Owners& owners, std::vector<std::string_view> texts,
                        std::span<const std::uint64_t> values, Rows& charged) {
    std::vector<std::size_t> rows;
    std::vector<double> sent;
    std::vector<double> received;
    texts[traffic::opened] = "yes";
    for (const auto& [who, usage] : owners) {
        std::copy(who.begin(), who.end(), texts.begin());
        rows.push_back(charged.row(texts));
        sent.push_back(weight_of(usage, true));
        received.push_back(weight_of(usage, false));
    }
    for (std::size_t measure = 0; measure < values.size(); ++measure) {
        const bool is_inbound = measure == traffic::received_bytes || measure == traffic::received_packets;
        const auto parts = apportion(values[measure], is_inbound ? received : sent);
        for (std::size_t i = 0; i < rows.size(); ++i) {
            charged.values(rows[i])[measure] += parts[i];
        }
    }
}

}  // namespace inquest
