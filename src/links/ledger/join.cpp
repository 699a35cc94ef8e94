#include "links/ledger/join.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/apportion.h"
#include "core/hash_index.h"

namespace inquest::ledger {
namespace {

// A sighting while it is being paired.
struct End {
    const Sighting* seen;
    std::uint64_t left;                  // Bytes that have no partner yet.
    bool exact = false;                  // It met a sighting that agrees on everything.
    std::vector<std::size_t> transfers;  // That it is part of.
};

enum Agreement : unsigned { on_from = 1, on_to = 2, on_addresses = 4, on_protocol = 8, on_port = 16, on_opener = 32 };
constexpr unsigned kOnHosts = on_from | on_to;
constexpr unsigned kOnService = on_protocol | on_port | on_opener;

bool any_end(const End& /*end*/) {
    return true;
}
bool inexact(const End& end) {
    return !end.exact;
}
bool with_stranger(const End& end) {
    // A gateway whose agent is silent is as good as one without.
    return !end.exact && end.seen->far != Far::dropped && !end.seen->far_watched;
}
bool without_peer(const End& end) {
    return end.seen->far == Far::dropped;
}
bool without_protocol(const End& end) {
    return end.seen->usage.protocol.empty() || end.seen->usage.protocol.starts_with('(');
}

struct Round {
    unsigned agreement;
    bool (*takes_sender)(const End&);
    bool (*takes_receiver)(const End&);
};

// From the surest to the loosest. No later round pairs two exact ends: what is left of one is its loss, and must
// not be taken for another flow's bytes.
constexpr auto kRounds = std::to_array<Round>({
    {kOnHosts | on_addresses | kOnService, any_end, any_end},
    // NAT on a host chose another of its addresses.
    {kOnHosts | kOnService, inexact, any_end},
    {kOnHosts | kOnService, any_end, inexact},
    // NAT between the hosts hides one of them behind a stranger's address.
    {on_from | kOnService, with_stranger, inexact},
    {on_to | kOnService, inexact, with_stranger},
    // A port was translated or dropped, both ends sent first, or one end had no socket.
    {kOnHosts | on_protocol, inexact, inexact},
    {kOnHosts | on_protocol, inexact, any_end},
    {kOnHosts | on_protocol, any_end, inexact},
    {kOnHosts, without_protocol, any_end},
    {kOnHosts, any_end, without_protocol},
    // A busy host dropped its peers.
    {on_from | on_protocol, without_peer, any_end},
    {on_to | on_protocol, any_end, without_peer},
    {on_from, without_peer, any_end},
    {on_to, any_end, without_peer},
    {on_protocol, without_peer, without_peer},
    {0, without_peer, without_peer},
});

using MeetingPoint = std::array<std::string_view, 7>;

std::uint64_t hash_of(const MeetingPoint& point) {
    std::uint64_t hash = 0;
    for (const auto part : point) {
        hash = hash * 31 + std::hash<std::string_view>{}(part);
    }
    return hash;
}

MeetingPoint meeting_point(const Sighting& seen, unsigned agreement) {
    const Usage& usage = seen.usage;
    const auto part = [&](Agreement needed, std::string_view if_sender, std::string_view if_receiver) {
        return (agreement & needed) == 0 ? std::string_view{} : seen.sent ? if_sender : if_receiver;
    };
    const std::string_view far_opened = usage.opened == "yes" ? "no" : usage.opened == "no" ? "yes" : "";
    return {part(on_from, seen.near_host, seen.far_host), part(on_to, seen.far_host, seen.near_host),
            part(on_addresses, seen.address, usage.peer), part(on_addresses, usage.peer, seen.address),
            part(on_port, usage.port, usage.port),        part(on_protocol, usage.protocol, usage.protocol),
            part(on_opener, usage.opened, far_opened)};
}

std::vector<std::uint64_t> bytes_left(const std::vector<End*>& ends) {
    std::vector<std::uint64_t> left(ends.size());
    std::transform(ends.begin(), ends.end(), left.begin(), [](const End* end) { return end->left; });
    return left;
}

bool has_several_owners(const std::vector<End*>& ends) {
    const auto owner = [](const End* end) {
        const Usage& usage = end->seen->usage;
        return std::tie(usage.host, usage.user, usage.program, usage.job);
    };
    return std::any_of(ends.begin(), ends.end(), [&](const End* end) { return owner(end) != owner(ends.front()); });
}

class Joiner {
public:
    explicit Joiner(std::span<const Sighting> sightings) {
        ends_.reserve(sightings.size());
        for (const auto& sighting : sightings) {
            ends_.push_back({&sighting, sighting.bytes});
        }
    }

    std::vector<Transfer> join() && {
        for (const auto& round : kRounds) {
            play(round, &round == kRounds.data());
        }
        for (auto& end : ends_) {
            end.seen->sent ? settle_sender(end) : settle_receiver(end);
        }
        return std::move(transfers_);
    }

private:
    struct Meeting {
        std::vector<End*> senders;
        std::vector<End*> receivers;
    };

    void play(const Round& round, bool exact) {
        // In the order of the sightings, since rounding follows it.
        std::vector<Meeting> meetings;
        HashIndex places;
        const auto is_at = [&](const MeetingPoint& point) {
            return [&](std::uint32_t place) {
                return meeting_point(*meetings[place].senders.front()->seen, round.agreement) == point;
            };
        };
        for (auto& end : ends_) {
            if (end.left > 0 && end.seen->sent && round.takes_sender(end)) {
                const auto point = meeting_point(*end.seen, round.agreement);
                const auto place = places.find_or_add(hash_of(point), is_at(point));
                (place < meetings.size() ? meetings[place] : meetings.emplace_back()).senders.push_back(&end);
            }
        }
        for (auto& end : ends_) {
            if (!meetings.empty() && end.left > 0 && !end.seen->sent && round.takes_receiver(end)) {
                const auto point = meeting_point(*end.seen, round.agreement);
                if (const auto place = places.find(hash_of(point), is_at(point))) {
                    meetings[*place].receivers.push_back(&end);
                }
            }
        }
        for (const auto& meeting : meetings) {
            if (!meeting.receivers.empty()) {
                pair_up(meeting, round.agreement, exact);
            }
        }
    }

    // Takes as much as both sides have, from each end in proportion, in no more transfers than there are ends.
    void pair_up(const Meeting& meeting, unsigned agreement, bool exact) {
        auto sent = bytes_left(meeting.senders);
        auto received = bytes_left(meeting.receivers);
        const auto all_sent = std::reduce(sent.begin(), sent.end());
        const auto all_received = std::reduce(received.begin(), received.end());
        const auto common = std::min(all_sent, all_received);
        sent = apportion(common, sent);
        received = apportion(common, received);
        const bool guessed = (agreement & kOnHosts) != kOnHosts || has_several_owners(meeting.senders);
        const bool maybe_two = (agreement & kOnHosts) == 0;

        // All that was lost may have been one sender's.
        const auto disputed_of = [&, shares = sent](std::size_t s, std::uint64_t bytes) {
            const auto others_losses = scaled(all_sent - common, common - shares[s], common);
            const auto disputed = guessed ? scaled(bytes, std::min(others_losses, shares[s]), shares[s]) : 0;
            // Behind a stranger's address, other senders may have made up for this one's losses.
            const Sighting& seen = *meeting.senders[s]->seen;
            const auto hidden = (agreement & on_from) != 0 || all_sent == all_received ? 0
                                : seen.usage.protocol == "tcp" ? scaled(bytes, seen.retransmits, seen.packets)
                                : all_received > all_sent      ? bytes
                                                               : 0;
            return maybe_two ? bytes : std::min(bytes, disputed + hidden);
        };
        for (std::size_t s = 0, r = 0; s < sent.size() && r < received.size();) {
            if (const auto bytes = std::min(sent[s], received[r]); bytes > 0) {
                for (End* end : {meeting.senders[s], meeting.receivers[r]}) {
                    end->left -= bytes;
                    end->exact |= exact;
                    end->transfers.push_back(transfers_.size());
                }
                transfers_.push_back({.sender = meeting.senders[s]->seen,
                                      .receiver = meeting.receivers[r]->seen,
                                      .bytes = bytes,
                                      .offered_bytes = bytes,
                                      .doubtful_bytes = maybe_two ? bytes : 0,
                                      .disputed_bytes = disputed_of(s, bytes),
                                      .sender_is_guessed = guessed});
                sent[s] -= bytes;
                received[r] -= bytes;
            }
            ++(sent[s] == 0 ? s : r);
        }
    }

    void spread(const End& end, std::uint64_t total, std::uint64_t Transfer::* onto, std::uint64_t Transfer::* by) {
        std::vector<std::uint64_t> weights(end.transfers.size());
        std::transform(end.transfers.begin(), end.transfers.end(), weights.begin(),
                       [&](std::size_t index) { return transfers_[index].*by; });
        const auto parts = apportion(total, weights);
        for (std::size_t i = 0; i < parts.size(); ++i) {
            transfers_[end.transfers[i]].*onto += parts[i];
        }
    }

    void add_alone(End& end, const Transfer& transfer) {
        end.transfers.push_back(transfers_.size());
        transfers_.push_back(transfer);
    }

    void settle_sender(End& end) {
        const Sighting& seen = *end.seen;
        if (end.left > 0 && !seen.far_watched) {
            const auto sent_again = std::min(end.left, scaled(seen.bytes, seen.retransmits, seen.packets));
            const auto delivered = end.left - sent_again;
            // Only TCP learns of its losses, and a peer that was dropped may have counted these bytes itself.
            const bool sure = seen.usage.protocol == "tcp" && seen.usage.has_owner() && seen.far != Far::dropped;
            add_alone(end, {.sender = &seen,
                            .bytes = delivered,
                            .packets = scaled(seen.packets, delivered, seen.bytes),
                            .offered_bytes = end.left,
                            .doubtful_bytes = sure ? sent_again : end.left,
                            .unconfirmed_bytes = sure || seen.far == Far::dropped ? 0 : delivered,
                            .disputed_bytes = seen.far == Far::dropped ? delivered : 0});
        } else if (end.transfers.empty()) {
            add_alone(end, {.sender = &seen, .offered_bytes = end.left});
        } else {
            spread(end, end.left, &Transfer::offered_bytes, &Transfer::offered_bytes);
        }
        spread(end, seen.retransmits, &Transfer::retransmits, &Transfer::offered_bytes);
    }

    void settle_receiver(End& end) {
        const Sighting& seen = *end.seen;
        if (end.exact && seen.far_watched) {
            // More arrived than was sent: it was on its way when the time began.
            spread(end, end.left, &Transfer::bytes, &Transfer::bytes);
        } else if (end.left > 0) {
            add_alone(end, {.receiver = &seen, .bytes = end.left, .offered_bytes = seen.far_watched ? 0 : end.left});
        }
        spread(end, seen.packets, &Transfer::packets, &Transfer::bytes);
    }

    std::vector<End> ends_;
    std::vector<Transfer> transfers_;
};

}  // namespace

std::vector<Transfer> join_ends(std::span<const Sighting> sightings) {
    return Joiner(sightings).join();
}

}  // namespace inquest::ledger
