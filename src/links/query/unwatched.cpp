#include "links/query/unwatched.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "base/apportion.h"
#include "base/units.h"
#include "core/health_data.h"
#include "core/select.h"
#include "links/model/datasets.h"
#include "links/query/flow_counts.h"

namespace inquest {
namespace {

// Records without a rate that fall short of the switch by less than this are not taken for samples: nobody samples so
// densely, and long flows may be still to come.
constexpr double kLeastGuessedRate = 8;
constexpr double kLeastPacketsToGuess = 100;

struct Share {
    const FlowKey* flow;
    double bytes;
    double error_bytes;
};

// How much of a share agents may have counted already.
struct Suspicion {
    double most_bytes = 0;
    double likely_bytes = 0;

    auto operator<=>(const Suspicion&) const = default;
};

class Divider {
public:
    Divider(const LinkInput& input, const LinkWatch& watch, const ledger::Balance& balance)
        : input_(input), watch_(watch), balance_(balance) {}

    void add(TimeRange range, const FlowCounts& counts) {
        for (const auto& [flow, count] : counts) {
            all_.add(count);
            const double watched =
                flow.is_carried ? std::max(watched_share(flow.source, range), watched_share(flow.destination, range))
                                : 0;
            if (watched < 1) {
                auto key = flow;
                key.is_carried = false;
                unwatched_[key].add(count, 1 - watched);
                for (const auto& address : {flow.source, flow.destination}) {
                    // An address that changed hands gets no host's name.
                    const auto host = watch_.places.at(range.since).host_of(address);
                    if (auto& name = hosts_.try_emplace(address, host).first->second; name != host) {
                        name.clear();
                    }
                }
            }
            if (watched > 0) {
                watched_bytes_ += watched * count.bytes;
                with_agents_[flow.source] += watched * count.bytes;
                with_agents_[flow.destination] += watched * count.bytes;
            }
        }
    }

    UnwatchedPairs divide(const LinkConfig& link, const Rows& entries) && {
        estimate();
        discount_what_agents_saw(link, entries);
        std::ranges::stable_sort(shares_, std::greater{}, &Share::bytes);
        std::vector<std::uint64_t> amounts;
        std::ranges::transform(shares_, std::back_inserter(amounts),
                               [](const Share& share) { return std::llround(std::min(share.bytes, 0x1p52)); });
        const auto recorded = std::reduce(amounts.begin(), amounts.end());
        const auto whole = balance_.switch_bytes ? unexplained() : recorded;
        const auto fitted = recorded > whole ? apportion(whole, amounts) : amounts;
        result_.unseen_bytes = whole - std::min(whole, recorded);
        for (std::size_t i = 0; i < shares_.size(); ++i) {
            if (const FlowKey& flow = *shares_[i].flow; flow.source == kOther) {
                result_.other_bytes += fitted[i];
            } else if (amounts[i] > 0) {
                const auto error = static_cast<std::uint64_t>(std::min(shares_[i].error_bytes, 0x1p52));
                result_.pairs.push_back({flow.source, flow.destination, name_of(flow.source), name_of(flow.destination),
                                         flow.protocol, flow.port, fitted[i], error + amounts[i] - fitted[i]});
            }
        }
        explain_unseen();
        return std::move(result_);
    }

private:
    std::uint64_t unexplained() const { return std::max<std::int64_t>(0, balance_.unexplained_bytes().value_or(0)); }

    double watched_share(const std::string& address, TimeRange range) const {
        const auto agent = watch_.agents.find(watch_.places.at(range.since).host_of(address));
        return agent == watch_.agents.end()
                   ? 0
                   : static_cast<double>(agent->second.seconds_in(range)) / static_cast<double>(range.length());
    }

    std::string name_of(const std::string& address) const {
        const auto name = input_.network.peer_name(address);
        return std::string(name.empty() ? std::string_view(hosts_.at(address)) : name);
    }

    void estimate() {
        double rate = 1;
        if (all_.unrated_bytes > 0) {
            const double missing = static_cast<double>(balance_.switch_bytes.value_or(0)) - all_.bytes;
            const double guess = 1 + missing / all_.unrated_bytes;
            rate = guess >= kLeastGuessedRate && all_.unrated_packets >= kLeastPacketsToGuess ? guess : 1;
            result_.notes.push_back(
                fmt::format("the flow records state no sampling rate, and are taken to count {}: set `sampling_rate` "
                            "in their [[switch]]",
                            rate > 1 ? fmt::format("1 packet in {:.0f}, which fits the switch's count unless long "
                                                   "flows are still to be exported",
                                                   rate)
                                     : "every packet"));
        }
        // A guessed rate is wrong if records are missing, so all that it adds is in doubt.
        for (const auto& [flow, count] : unwatched_) {
            const double guessed = (rate - 1) * count.unrated_bytes;
            result_.guessed_bytes += static_cast<std::uint64_t>(guessed);
            shares_.push_back({&flow, count.bytes + guessed, count.error_bytes() + guessed});
        }
    }

    // Behind NAT, and in a routed container, an agent counts traffic under an address that is not its host's. That
    // shows as records about a peer that the rows know better than the records do.
    std::map<Share*, Suspicion> find_suspects(const LinkConfig& link, const Rows& entries) {
        std::map<std::string_view, std::vector<Share*>> by_end;
        for (auto& share : shares_) {
            by_end[share.flow->source].push_back(&share);
            by_end[share.flow->destination].push_back(&share);
        }
        const auto peers = regroup(entries, {"peer"}, {});
        std::map<Share*, Suspicion> suspects;
        for (std::size_t row = 0; row < peers.size(); ++row) {
            const auto found = by_end.find(peers.key(row, 0));
            if (found == by_end.end() || found->first == kOther) {
                continue;
            }
            const auto hidden = static_cast<double>(peers.value(row, ledger::bytes) +
                                                    peers.value(row, ledger::packets) * link.framing_bytes) -
                                with_agents_[std::string(found->first)];
            const double whole = std::accumulate(found->second.begin(), found->second.end(), 0.,
                                                 [](double sum, const Share* share) { return sum + share->bytes; });
            for (Share* share : found->second) {
                if (hidden > 0 && whole > 0) {
                    suspects[share] = std::max(
                        suspects[share], {std::min(share->bytes, hidden), share->bytes * std::min(1., hidden / whole)});
                }
            }
        }
        return suspects;
    }

    // Only an excess over what is unexplained proves that records are of traffic that agents saw. Records that are
    // still to come may hide one, so the rest of a suspicion is an error.
    void discount_what_agents_saw(const LinkConfig& link, const Rows& entries) {
        double excess = -static_cast<double>(unexplained());
        for (const auto& share : shares_) {
            excess += share.bytes;
        }
        excess = balance_.switch_bytes ? std::max(0., excess) : 0;

        // Records that have lost their addresses hold the agents' flows too.
        double unmatched = static_cast<double>(balance_.attributed_bytes + balance_.framing_bytes) - watched_bytes_;
        for (auto& share : shares_) {
            if (share.flow->source == kOther && unmatched > 0) {
                const double cut = std::min({share.bytes, unmatched, excess});
                share.bytes -= cut;
                unmatched -= cut;
                excess -= cut;
            }
        }

        const auto suspects = find_suspects(link, entries);
        double suspected = 0;
        for (const auto& [share, suspicion] : suspects) {
            suspected += suspicion.likely_bytes;
        }
        for (const auto& [share, suspicion] : suspects) {
            const double cut = suspicion.likely_bytes * std::min(1., excess / std::max(suspected, 1.));
            const bool may_be_anothers = suspicion.most_bytes > suspicion.likely_bytes + 1;
            share->bytes -= cut;
            share->error_bytes += std::max(suspicion.most_bytes - cut, may_be_anothers ? cut : 0);
        }
    }

    void explain_unseen() {
        const auto unseen = static_cast<double>(result_.unseen_bytes);
        if (all_.bytes == 0) {
            result_.notes.emplace_back(
                "no flow record is about this link and time: long flows are exported late, and `inquest doctor` on the "
                "hub says what arrives");
        } else if (!balance_.switch_bytes) {
            result_.notes.emplace_back(
                "no switch's count checks these rows: they lack the flows that are not sampled, or not yet exported");
        } else if (unseen > all_.error_bytes() + static_cast<double>(balance_.uncertainty_bytes) &&
                   unseen > 0.05 * static_cast<double>(unexplained())) {
            result_.notes.push_back(
                fmt::format("no flow record accounts for {}: long flows are exported late, a port may not be sampled, "
                            "or datagrams were lost",
                            format_bytes(unseen)));
        }
    }

    const LinkInput& input_;
    const LinkWatch& watch_;
    const ledger::Balance& balance_;
    FlowCount all_;
    FlowCounts unwatched_;
    std::map<std::string, std::string> hosts_;   // By address.
    std::map<std::string, double> with_agents_;  // By address: what it moved in flows that an agent saw.
    double watched_bytes_ = 0;
    std::vector<Share> shares_;
    UnwatchedPairs result_;
};

// Any one collector is enough.
std::vector<Gap> collector_gaps(const LinkWatch& watch, Seconds now) {
    ledger::TimeSet collected;
    for (const auto& interval : watch.coverage) {
        if (interval.source == flows::kSource && interval.problem.empty()) {
            collected.add(interval.range);
        }
    }
    auto gaps = find_gaps(watch.coverage, flows::kSource, watch.range, now);
    std::erase_if(gaps, [&](const Gap& gap) { return collected.covers(gap.range); });
    return gaps;
}

void note_losses(UnwatchedPairs& result, const History& history, TimeRange range) {
    const auto lost =
        history.scan({&losses::dataset(), range, {"what"}, {{"source", {std::string(flows::kSource)}}}}).rows();
    ledger::Names notes;
    for (std::size_t row = 0; row < lost.size(); ++row) {
        notes.insert(fmt::format("of the flow records, {} {}", lost.value(row, 0), lost.key(row, 0)));
    }
    result.notes.insert(result.notes.end(), notes.begin(), notes.end());
}

}  // namespace

std::uint64_t UnwatchedPairs::paired_bytes() const {
    const auto sum = std::accumulate(pairs.begin(), pairs.end(), std::uint64_t{0},
                                     [](std::uint64_t bytes, const UnwatchedPair& pair) { return bytes + pair.bytes; });
    return sum - std::min(sum, guessed_bytes);
}

std::optional<UnwatchedPair> UnwatchedPairs::surely_largest() const {
    std::map<std::pair<std::string, std::string>, UnwatchedPair> by_ends;
    for (const auto& pair : pairs) {
        const auto [place, is_new] = by_ends.try_emplace({pair.source_label(), pair.destination_label()}, pair);
        if (!is_new) {
            place->second.bytes += pair.bytes;
            place->second.error_bytes += pair.error_bytes;
        }
    }
    const auto first = std::ranges::max_element(by_ends, {}, [](const auto& each) { return each.second.bytes; });
    if (first == by_ends.end()) {
        return std::nullopt;
    }
    std::uint64_t rival = 0;
    for (const auto& [ends, pair] : by_ends) {
        rival = ends == first->first ? rival : std::max(rival, pair.bytes + pair.error_bytes);
    }
    const UnwatchedPair& largest = first->second;
    const auto anybodys = other_bytes + unseen_bytes + guessed_bytes;
    return largest.bytes > largest.error_bytes + rival + anybodys ? std::optional(largest) : std::nullopt;
}

bool has_flow_records(const Network& network, const LinkWatch& watch) {
    return !network.flows_listen.empty() || std::ranges::any_of(watch.coverage, [&](const Coverage& interval) {
        return interval.source == flows::kSource && interval.range.overlaps(watch.range);
    });
}

UnwatchedPairs unwatched_pairs(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch,
                               std::span<const ledger::Segment> segments, const ledger::Balance& balance,
                               const Rows& entries) {
    Divider divider(input, watch, balance);
    for (const auto& segment : segments) {
        if (!segment.poller.empty() || !balance.switch_bytes) {
            for (const auto& [range, counts] : flow_counts(input, link, watch, segment.range)) {
                divider.add(range, counts);
            }
        }
    }
    auto result = std::move(divider).divide(link, entries);
    result.gaps = collector_gaps(watch, input.now);
    note_losses(result, input.history, watch.range);
    return result;
}

}  // namespace inquest
