#include "links/ledger/ledger.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/apportion.h"
#include "base/parallel.h"
#include "links/ledger/join.h"
#include "links/ledger/service_shares.h"

namespace inquest::ledger {
namespace {

using Values = std::array<std::uint64_t, value_count>;

struct Payer {
    const Sighting* end;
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

Payer payer_by_opening(const Sighting* sender, const Sighting* receiver) {
    if (sender == nullptr || receiver == nullptr) {
        const Sighting* only = sender != nullptr ? sender : receiver;
        return {only, did_open(only)     ? basis::kInitiator
                      : did_answer(only) ? basis::kServer
                      : only->sent       ? basis::kSender
                                         : basis::kReceiver};
    }
    if (did_open(sender) != did_open(receiver)) {
        return {did_open(sender) ? sender : receiver, basis::kInitiator};
    }
    if (did_answer(sender) != did_answer(receiver)) {
        return {did_answer(sender) ? receiver : sender, basis::kInitiator};
    }
    return sender->usage.has_owner() || !receiver->usage.has_owner() ? Payer{sender, basis::kSender}
                                                                     : Payer{receiver, basis::kReceiver};
}

// Whether a packet of this pair of sites may be lost on another link than this one.
bool crosses_other_links(const SitePair& pair, const LinkConfig& link, const Network& network) {
    const auto carried_by = [&](const LinkConfig& each) {
        return each.name != link.name && std::count(each.carries.begin(), each.carries.end(), pair) > 0;
    };
    const auto names_the_link = [&](const SitePair& each) { return each.from + ":" + each.to == link.name; };
    return std::any_of(network.links.begin(), network.links.end(), carried_by) ||
           (!names_the_link(pair) && std::any_of(link.carries.begin(), link.carries.end(), names_the_link));
}

class Bookkeeper {
public:
    Bookkeeper(Rows& rows, const std::map<Dealing, Shares>& shares) : rows_(rows), shares_(shares) {}

    void enter(const Transfer& transfer, bool several_links) {
        const auto lost = transfer.offered_bytes - std::min(transfer.offered_bytes, transfer.bytes);
        Values values{
            transfer.bytes,       transfer.offered_bytes, 0,
            transfer.retransmits, transfer.packets,       std::max(transfer.doubtful_bytes, several_links ? lost : 0)};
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
        if (transfer.receiver == nullptr || (payer.end->sent && transfer.sender_is_guessed)) {
            values[estimated_bytes] = transfer.bytes;
        }
        const Usage& usage = payer.end->usage;
        if (shares != nullptr) {
            split(*payer.end, *shares, values);
        } else {
            write(*payer.end, usage.user, usage.uid, usage.has_owner() ? payer.basis : basis::kNoOwner, values);
        }
    }

private:
    const Shares* shares_at(const Sighting& end) const {
        const Usage& usage = end.usage;
        if (usage.service == nullptr) {
            return nullptr;
        }
        const auto found =
            shares_.find({std::string(usage.host), usage.service->name, std::string(usage.site), end.sent});
        return found == shares_.end() ? nullptr : &found->second;
    }

    void split(const Sighting& end, const Shares& shares, const Values& whole) {
        std::vector<std::uint64_t> weights{shares.uncovered};
        for (const auto& [user, weight] : shares.users) {
            weights.push_back(weight);
        }
        std::vector<Values> parts(weights.size());
        for (std::size_t measure = 0; measure < value_count; ++measure) {
            const auto amounts = apportion(whole[measure], weights);
            for (std::size_t i = 0; i < parts.size(); ++i) {
                parts[i][measure] = amounts[i];
            }
        }
        auto part = parts.begin();
        write(end, end.usage.user, end.usage.uid, basis::kService, *part);
        for (const auto& [user, weight] : shares.users) {
            auto& values = *++part;
            values[estimated_bytes] = std::max<std::uint64_t>(
                values[estimated_bytes], std::llround(static_cast<double>(values[bytes]) * shares.estimated));
            write(end, user, {}, basis::kEndUser, values);
        }
    }

    void write(const Sighting& end, std::string_view user, std::string_view uid, std::string_view rule,
               const Values& values) {
        if (values == Values{}) {
            return;
        }
        const Usage& usage = end.usage;
        const auto service = usage.service != nullptr ? usage.service->name : std::string_view{};
        const auto unwatched_peer = end.far == Far::dropped || end.far_watched ? std::string_view{} : usage.peer;
        rows_.add(rows_.row({usage.host, user, uid, usage.program, usage.job, usage.site, usage.peer, usage.protocol,
                             usage.port, service, rule, unwatched_peer}),
                  values);
    }

    Rows& rows_;
    const std::map<Dealing, Shares>& shares_;
};

}  // namespace

const Dataset& entries() {
    static const Dataset shape{
        .name = "ledger",
        .keys = {"host", "user", "uid", "program", "job", "site", "peer", "protocol", "port", "service", "basis",
                 "unwatched_peer"},
        .measures =
            {{"bytes"}, {"offered_bytes"}, {"estimated_bytes"}, {"retransmits"}, {"packets"}, {"doubtful_bytes"}},
    };
    return shape;
}

std::vector<Rows> charge(const LinkConfig& link, std::span<const Slice> slices, const Places& places,
                         const Network& network) {
    const auto shares = service_shares(slices, places, network);
    const std::set<SitePair> pairs(link.carries.begin(), link.carries.end());
    std::vector<Rows> result(slices.size(), Rows(entries()));
    for_each_in_parallel(slices.size(), [&](std::size_t i) {
        Bookkeeper bookkeeper(result[i], shares[i]);
        for (const auto& pair : pairs) {
            const auto sightings = sightings_of(slices[i].traffic, pair, places, slices[i].watched, network);
            const bool several_links = crosses_other_links(pair, link, network);
            for (const auto& transfer : join_ends(sightings)) {
                bookkeeper.enter(transfer, several_links);
            }
        }
    });
    return result;
}

void Balance::add(const Rows& charged, const LinkConfig& link) {
    attributed_bytes += charged.total(bytes);
    framing_bytes += charged.total(packets) * link.framing_bytes;
    uncertainty_bytes += charged.total(doubtful_bytes);
}

void Balance::add(const Balance& other) {
    seconds += other.seconds;
    if (other.switch_bytes) {
        switch_bytes = switch_bytes.value_or(0) + *other.switch_bytes;
    }
    attributed_bytes += other.attributed_bytes;
    framing_bytes += other.framing_bytes;
    uncertainty_bytes += other.uncertainty_bytes;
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
    if (!switch_bytes || *switch_bytes == 0) {
        return std::nullopt;
    }
    return std::min(1.0, static_cast<double>(attributed_bytes + framing_bytes) / static_cast<double>(*switch_bytes));
}

std::optional<double> Balance::bits_per_second() const {
    if (seconds == 0) {
        return std::nullopt;
    }
    return 8 * static_cast<double>(switch_bytes.value_or(attributed_bytes + framing_bytes)) /
           static_cast<double>(seconds);
}

}  // namespace inquest::ledger
