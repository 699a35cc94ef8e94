#include "links/ledger/ledger.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>

#include "base/apportion.h"
#include "base/parallel.h"
#include "links/ledger/gateways.h"
#include "links/ledger/join.h"
#include "links/ledger/losses.h"
#include "links/ledger/relay_shares.h"
#include "links/ledger/routes.h"
#include "links/ledger/service_shares.h"
#include "traffic/model/timing.h"

namespace inquest::ledger {
namespace {

// A relay that compresses, or whose clients give up, may pass on only one part in so many.
constexpr std::uint64_t kMostShrinking = 20;

struct Payer {
    const Sighting* end;  // For an end that nobody watched: the one that saw it.
    std::string_view basis;
};

bool did_open(const Sighting* end) {
    return end != nullptr && end->usage.opened == "yes";
}

bool did_answer(const Sighting* end) {
    return end != nullptr && end->usage.opened == "no";
}

// The agent has already moved the kernel's NFS traffic to those who caused it.
bool is_nfs_requester(const Sighting* end) {
    return did_open(end) && end->usage.port == "2049" && end->usage.has_owner();
}

Payer payer_of_one_end(const Sighting* only) {
    if (did_open(only)) {
        return {only, basis::kInitiator};
    }
    const bool is_far_silent = only->far == Far::agent && !only->far_watched;
    if (only->usage.has_owner() && (!only->sent || (did_answer(only) && is_far_silent))) {
        return {only, basis::kUnwatched};
    }
    return {only, did_answer(only) ? basis::kServer : basis::kSender};
}

Payer payer_by_opening(const Sighting* sender, const Sighting* receiver) {
    if (sender == nullptr || receiver == nullptr) {
        return payer_of_one_end(sender != nullptr ? sender : receiver);
    }
    if (did_open(sender) != did_open(receiver)) {
        return {did_open(sender) ? sender : receiver, basis::kInitiator};
    }
    if (did_answer(sender) != did_answer(receiver)) {
        return {did_answer(sender) ? receiver : sender, basis::kInitiator};
    }
    return {sender, basis::kSender};
}

void add_timing(Values& values, const Transfer& transfer) {
    for (const Sighting* end : {transfer.receiver, transfer.sender}) {
        if (end == nullptr) {
            continue;
        }
        const auto own = end->usage.values;
        values[rtt_us] += own[traffic::rtt_us];
        values[rtt_samples] += own[traffic::rtt_samples];
        if (const auto level = own[end->sent ? traffic::sent_peak : traffic::received_peak]; level > 0) {
            values[peak] = std::min(level, traffic::peak_level(std::max(transfer.offered_bytes, transfer.bytes)));
        }
        if (end->sent) {
            values[queue_us] = own[traffic::queue_us];
            values[waiting_ms] = scaled(own[traffic::waiting_ms], transfer.offered_bytes, end->bytes);
        }
    }
}

Values values_of(const Transfer& transfer, const Payer& payer, const Route& route, const Slice& slice) {
    Values values{transfer.bytes,       transfer.offered_bytes, 0,
                  transfer.retransmits, transfer.packets,       transfer.doubtful_bytes};
    if (transfer.receiver == nullptr || (payer.end->sent && transfer.sender_is_guessed)) {
        values[estimated_bytes] = transfer.bytes;
    }
    add_timing(values, transfer);
    if (!route.rivals.empty()) {
        values[estimated_bytes] = values[unrouted_bytes] = transfer.bytes;
        values[doubtful_bytes] = std::max(transfer.bytes, transfer.offered_bytes);
        return values;
    }
    add_losses(values, transfer, slice.partly_watched);
    values[far_bytes] = route.is_first && route.is_last ? 0 : values[judged_bytes];
    values[repeated_bytes] =
        std::max(transfer.repeated_bytes, scaled(transfer.bytes, payer.end->repeated_bytes, payer.end->bytes));
    values[unconfirmed_bytes] = transfer.unconfirmed_bytes;
    values[sure_bytes] = transfer.bytes - transfer.unconfirmed_bytes - (payer.end->sent ? transfer.disputed_bytes : 0);
    if (!route.is_last && transfer.offered_bytes > transfer.bytes) {
        values[beyond_bytes] = transfer.offered_bytes - transfer.bytes;
        values[beyond_packets] = scaled(transfer.sender->packets, values[beyond_bytes], transfer.sender->bytes);
        values[doubtful_bytes] = std::max(values[doubtful_bytes], values[beyond_bytes]);
    }
    return values;
}

// A mark is usually set before a link, and wiped after it.
std::string_view dscp_of(const Sighting* sender, const Sighting* receiver) {
    const auto at = [](const Sighting* end) { return end != nullptr ? end->usage.dscp : ""; };
    const bool arrived_marked = !at(receiver).empty() && !at(receiver).starts_with('(') && at(receiver) != "cs0";
    return arrived_marked || at(sender).empty() ? at(receiver) : at(sender);
}

class Bookkeeper {
public:
    Bookkeeper(Rows& rows, const LinkConfig& link, const Slice& slice, const std::map<Dealing, Shares>& shares,
               const RelayShares& relays)
        : rows_(rows), link_(link), slice_(slice), shares_(shares), relays_(relays) {}

    void enter_all(const std::vector<Transfer>& transfers, const Route& route) {
        for (const auto& transfer : transfers) {
            enter(transfer, route);
        }
    }

    // Last, since a relay's clients share what it moved for every pair of sites. The transfers must still exist.
    void enter_relayed() {
        for (const auto& [process, relayed] : relayed_) {
            split_among_clients(relayed);
        }
    }

private:
    struct Owner {
        std::string_view host, user, uid, program, job;
    };

    struct Relayed {
        const Transfer* transfer;
        const Sighting* end;
        Values values;
    };

    static Owner owner_of(const Usage& usage) { return {usage.host, usage.user, usage.uid, usage.program, usage.job}; }

    void enter(const Transfer& transfer, const Route& route) {
        Payer payer = payer_by_opening(transfer.sender, transfer.receiver);
        const Shares* shares = nullptr;
        if (is_nfs_requester(payer.end)) {
            payer.basis = basis::kNfs;
        } else if (!is_known_client(payer.end->usage)) {
            // A service is split at one end only: the payer's, if both have counters.
            for (const Sighting* end :
                 {payer.end, payer.end == transfer.sender ? transfer.receiver : transfer.sender}) {
                shares = end != nullptr ? shares_at(*end) : nullptr;
                if (shares != nullptr) {
                    payer = {end, basis::kService};
                    break;
                }
            }
        }
        const Values values = values_of(transfer, payer, route, slice_);
        const Sighting& end = *payer.end;
        const Usage& usage = end.usage;
        if (shares != nullptr) {
            split(transfer, end, *shares, values);
        } else if (payer.basis == basis::kUnwatched) {
            write_for_far_end(end, dscp_of(transfer.sender, transfer.receiver), values);
        } else if (payer.basis == basis::kInitiator && is_relay(usage)) {
            relayed_[{usage.host, usage.user, usage.program, usage.job, end.sent}].push_back({&transfer, &end, values});
        } else {
            write(transfer, end, owner_of(usage), usage.has_owner() ? payer.basis : basis::kNoOwner, values);
        }
    }

    const Shares* shares_at(const Sighting& end) const {
        const Usage& usage = end.usage;
        if (usage.service == nullptr) {
            return nullptr;
        }
        const auto found =
            shares_.find({std::string(usage.host), usage.service->name, std::string(usage.site), end.sent});
        return found == shares_.end() ? nullptr : &found->second;
    }

    void split(const Transfer& transfer, const Sighting& end, const Shares& shares, const Values& whole) {
        std::vector<std::uint64_t> weights{shares.uncovered};
        for (const auto& [user, weight] : shares.users) {
            weights.push_back(weight);
        }
        auto parts = divided(whole, weights);
        auto part = parts.begin();
        const Usage& usage = end.usage;
        write(transfer, end, owner_of(usage), basis::kService, *part);
        for (const auto& [user, weight] : shares.users) {
            auto& values = *++part;
            values[estimated_bytes] = std::max<std::uint64_t>(
                values[estimated_bytes], std::llround(static_cast<double>(values[bytes]) * shares.estimated));
            if (const auto doubted = shares.doubted.find(user); doubted != shares.doubted.end()) {
                for (const auto measure : {sure_bytes, unconfirmed_bytes}) {
                    values[measure] = std::llround(static_cast<double>(values[measure]) * (1 - doubted->second));
                }
            }
            write(transfer, end, {usage.host, user, {}, usage.program, usage.job}, basis::kEndUser, values);
        }
    }

    // All are of one process.
    void split_among_clients(const std::vector<Relayed>& relayed) {
        std::uint64_t own_bytes = 0;
        for (const auto& each : relayed) {
            own_bytes += each.values[bytes];
        }
        const auto clients = relays_.divide(*relayed.front().end, own_bytes);
        std::vector<std::uint64_t> weights{own_bytes};
        for (const auto& client : clients) {
            weights.front() -= weights.emplace_back(client.bytes);
        }
        const bool rest_may_be_clients = own_bytes - weights.front() > own_bytes / kMostShrinking;
        for (const auto& [transfer, end, whole] : relayed) {
            auto parts = divided(whole, weights);
            if (Values& rest = parts.front(); rest_may_be_clients) {
                rest[estimated_bytes] = rest[bytes];
                rest[sure_bytes] = rest[unconfirmed_bytes] = 0;
            }
            write(*transfer, *end, owner_of(end->usage), basis::kInitiator, parts.front());
            for (std::size_t i = 0; i < clients.size(); ++i) {
                const RelayClient& client = clients[i];
                Values& values = parts[i + 1];
                values[estimated_bytes] = values[bytes];
                for (const auto measure : {sure_bytes, unconfirmed_bytes}) {
                    values[measure] = scaled(values[measure], client.sure_bytes, client.bytes);
                }
                write(*transfer, *end, {client.host, client.user, client.uid, client.program, client.job},
                      basis::kRelay, values);
            }
        }
    }

    static std::string_view service_of(const Usage& usage) {
        return usage.service != nullptr ? usage.service->name : std::string_view{};
    }

    static std::string_view unwatched_peer_of(const Sighting& end) {
        return end.far == Far::dropped || end.far_watched ? std::string_view{} : end.usage.peer;
    }

    void write(const Transfer& transfer, const Sighting& end, const Owner& owner, std::string_view rule,
               const Values& values) {
        if (*std::max_element(values.begin(), values.begin() + waiting_ms) == 0) {
            return;
        }
        const Usage& usage = end.usage;
        const Sighting* far = end.sent ? transfer.receiver : transfer.sender;
        const auto dscp = dscp_of(transfer.sender, transfer.receiver);
        rows_.add(rows_.row({owner.host, owner.user, owner.uid, owner.program, owner.job, usage.site, usage.peer,
                             usage.protocol, usage.port, service_of(usage), rule, unwatched_peer_of(end),
                             far != nullptr ? far->usage.program : "", far != nullptr ? service_of(far->usage) : "",
                             dscp, link_.class_of(dscp)}),
                  values);
    }

    // If that end's agent ran, these bytes fell into another of its intervals, or lost their fields there.
    void write_for_far_end(const Sighting& seen, std::string_view dscp, const Values& values) {
        const Usage& usage = seen.usage;
        rows_.add(rows_.row({seen.far_host, seen.far_watched ? kUnattributed : kUnwatched, "", "", "", usage.local_site,
                             seen.address, usage.protocol, usage.port, "",
                             seen.far_watched ? basis::kNoOwner : basis::kUnwatched, unwatched_peer_of(seen),
                             usage.program, service_of(usage), dscp, link_.class_of(dscp)}),
                  values);
    }

    Rows& rows_;
    const LinkConfig& link_;
    const Slice& slice_;
    const std::map<Dealing, Shares>& shares_;
    const RelayShares& relays_;
    // By process and direction.
    std::map<std::tuple<std::string_view, std::string_view, std::string_view, std::string_view, bool>,
             std::vector<Relayed>>
        relayed_;
};

}  // namespace

std::vector<Values> divided(const Values& whole, const std::vector<std::uint64_t>& weights) {
    std::vector<Values> parts(weights.size(), whole);
    for (std::size_t measure = 0; measure < peak; ++measure) {
        const auto amounts = apportion(whole[measure], weights);
        for (std::size_t i = 0; i < parts.size(); ++i) {
            parts[i][measure] = amounts[i];
        }
    }
    for (auto& part : parts) {
        part[peak] = std::min(part[peak], traffic::peak_level(std::max(part[offered_bytes], part[bytes])));
    }
    return parts;
}

const Dataset& entries() {
    static const Dataset shape{
        .name = "ledger",
        .keys = {"host", "user", "uid", "program", "job", "site", "peer", "protocol", "port", "service", "basis",
                 "unwatched_peer", "peer_program", "peer_service", "dscp", "class"},
        .measures = {{"bytes"},        {"offered_bytes"},     {"estimated_bytes"},
                     {"retransmits"},  {"packets"},           {"doubtful_bytes"},
                     {"sure_bytes"},   {"unconfirmed_bytes"}, {"unrouted_bytes"},
                     {"beyond_bytes"}, {"beyond_packets"},    {"repeated_bytes"},
                     {"judged_bytes"}, {"missing_bytes"},     {"early_bytes"},
                     {"far_bytes"},    {"waiting_ms"},        {"peak", Measure::Merge::max},
                     {"rtt_us"},       {"rtt_samples"},       {"queue_us"}},
    };
    return shape;
}

std::vector<Rows> charge(const LinkConfig& link, std::span<const Slice> slices, const Places& places,
                         const Network& network) {
    const auto shares = service_shares(slices, places, network);
    std::map<SitePair, Route> routes;
    for (const auto& pair : link.carries) {
        routes[pair] = route_of(pair, link, network);
    }
    std::vector<Rows> result(slices.size(), Rows(entries()));
    for_each_in_parallel(slices.size(), [&](std::size_t i) {
        checkpoint();
        const Places& then = places.at(slices[i].range.since);
        const RelayShares relays(slices[i], then, network);
        Bookkeeper bookkeeper(result[i], link, slices[i], shares[i], relays);
        constexpr std::size_t kBytesToPairASighting = 180;
        std::deque<Reservation> pairing;
        std::deque<std::vector<Sighting>> sightings;
        std::deque<std::vector<Transfer>> transfers;
        // Rounding follows this order, and every store must give the same answer.
        const auto order = in_key_order(slices[i].traffic);
        for (const auto& [pair, route] : routes) {
            sightings.push_back(sightings_of(slices[i].traffic, order, pair, then, slices[i].watched, network));
            pairing.emplace_back(sightings.back().size() * (sizeof(Sighting) + kBytesToPairASighting));
            mark_hidden_at_both_ends(transfers.emplace_back(join_ends(sightings.back())));
            excuse_hosts_drops(transfers.back(), slices, i);
            bookkeeper.enter_all(transfers.back(), route);
        }
        bookkeeper.enter_relayed();
    });
    return result;
}

void Balance::add(const Rows& charged, const LinkConfig& link) {
    attributed_bytes += charged.total(bytes);
    framing_bytes += charged.total(packets) * link.framing_bytes;
    uncertainty_bytes += charged.total(doubtful_bytes);
    unrouted_bytes += charged.total(ledger::unrouted_bytes);
}

void Balance::add(const Balance& other) {
    seconds += other.seconds;
    if (other.switch_bytes) {
        switch_bytes = switch_bytes.value_or(0) + *other.switch_bytes;
    }
    attributed_bytes += other.attributed_bytes;
    framing_bytes += other.framing_bytes;
    uncertainty_bytes += other.uncertainty_bytes;
    unrouted_bytes += other.unrouted_bytes;
}

bool Balance::is_routed() const {
    const auto whole = std::min(attributed_bytes, switch_bytes.value_or(attributed_bytes));
    return static_cast<double>(unrouted_bytes) <= kNegligibleShare * static_cast<double>(whole);
}

std::optional<std::int64_t> Balance::unexplained_bytes() const {
    if (!switch_bytes) {
        return std::nullopt;
    }
    return static_cast<std::int64_t>(*switch_bytes - attributed_bytes - framing_bytes);
}

std::optional<double> Balance::use_of(std::optional<double> capacity) const {
    const auto rate = bits_per_second();
    return rate && capacity > 0 ? std::optional(*rate / *capacity) : std::nullopt;
}

std::optional<double> Balance::explained_share() const {
    const auto rows = attributed_bytes + framing_bytes;
    if (!switch_bytes || *switch_bytes + rows == 0 || !is_routed()) {
        return std::nullopt;
    }
    return static_cast<double>(std::min(rows, *switch_bytes)) / static_cast<double>(std::max(rows, *switch_bytes));
}

std::optional<double> Balance::bits_per_second() const {
    if (seconds == 0 || (!switch_bytes && !is_routed())) {
        return std::nullopt;
    }
    return 8 * static_cast<double>(switch_bytes.value_or(attributed_bytes + framing_bytes)) /
           static_cast<double>(seconds);
}

}  // namespace inquest::ledger
