#include "links/ledger/losses.h"

#include <algorithm>

#include "base/apportion.h"
#include "traffic/model/timing.h"

namespace inquest::ledger {
namespace {

std::uint64_t excess(std::uint64_t more, std::uint64_t less) {
    return more - std::min(more, less);
}

std::uint64_t shortfall(const Transfer& transfer) {
    return excess(transfer.offered_bytes, transfer.bytes + transfer.excused_bytes);
}

// The agent sees no socket of a virtual machine, and so none of its retransmissions.
bool knows_retransmits(const Sighting& sender) {
    const auto values = sender.usage.values;
    return sender.usage.protocol == "tcp" && sender.usage.has_owner() && sender.far != Far::dropped &&
           (sender.retransmits > 0 || values[traffic::rtt_samples] > 0 || values[traffic::sent_peak] == 0);
}

// TCP would have sent a lost segment again.
bool was_only_on_its_way(const Transfer& transfer) {
    const auto values = transfer.sender->usage.values;
    const double seconds =
        2 * kTickDelaySeconds +
        traffic::mean_rtt_ms(values[traffic::rtt_us], values[traffic::rtt_samples]).value_or(0) / 1000;
    const auto [least, most] = std::minmax(transfer.offered_bytes, transfer.bytes);
    return values[traffic::rtt_samples] > 0 && transfer.sender->retransmits == 0 &&
           8 * static_cast<double>(most - least) <=
               seconds * traffic::peak_bits_per_second(values[traffic::sent_peak]).value_or(0);
}

// A packet may be sent in one short slice, and dropped in the next.
std::map<std::string_view, HostDrops> drops_around(std::span<const Slice> slices, std::size_t index) {
    constexpr Seconds kShort = 10;
    std::map<std::string_view, HostDrops> sums;
    for (const auto each : {index - 1, index, index + 1}) {
        if (each == index || (each < slices.size() && slices[each].range.length() <= kShort)) {
            for (const auto& [host, drops] : slices[each].drops) {
                sums[host].sent_bytes += drops.sent_bytes;
                sums[host].received_packets += drops.received_packets;
            }
        }
    }
    return sums;
}

}  // namespace

void excuse_hosts_drops(std::vector<Transfer>& transfers, std::span<const Slice> slices, std::size_t index) {
    const auto all_drops = drops_around(slices, index);
    if (all_drops.empty()) {
        return;
    }
    for (const bool at_sender : {true, false}) {
        std::map<std::string_view, std::vector<Transfer*>> by_host;
        for (auto& transfer : transfers) {
            if (transfer.sender != nullptr && shortfall(transfer) > 0) {
                by_host[at_sender ? transfer.sender->usage.host : transfer.sender->far_host].push_back(&transfer);
            }
        }
        for (const auto& [host, short_ones] : by_host) {
            const auto drops = all_drops.find(host);
            if (drops == all_drops.end()) {
                continue;
            }
            std::uint64_t lacking = 0;
            for (const Transfer* transfer : short_ones) {
                const Sighting& sender = *transfer->sender;
                lacking +=
                    at_sender ? shortfall(*transfer) : scaled(shortfall(*transfer), sender.packets, sender.bytes);
            }
            const auto dropped = at_sender ? drops->second.sent_bytes : drops->second.received_packets;
            for (Transfer* transfer : short_ones) {
                transfer->excused_bytes += scaled(shortfall(*transfer), std::min(dropped, lacking), lacking);
            }
        }
    }
}

void add_losses(Values& values, const Transfer& transfer, const Names& partly_watched) {
    const Sighting* sender = transfer.sender;
    const Sighting& either = sender != nullptr ? *sender : *transfer.receiver;
    if (partly_watched.contains(either.usage.host) || partly_watched.contains(either.far_host)) {
        return;
    }
    if (sender == nullptr) {
        values[early_bytes] = excess(transfer.bytes, transfer.offered_bytes);
    } else if (sender->far_watched || knows_retransmits(*sender)) {
        values[judged_bytes] = transfer.offered_bytes;
        if (!was_only_on_its_way(transfer)) {
            // TCP also sends again what its own host has dropped.
            const auto own_drops = sender->far_watched ? 0 : sender->usage.values[traffic::dropped_bytes];
            values[missing_bytes] = excess(shortfall(transfer), own_drops);
            values[early_bytes] = excess(transfer.bytes, transfer.offered_bytes);
        }
    }
}

void cancel_slips(std::span<Rows* const> slices, const std::vector<std::string>& way) {
    std::map<std::array<std::string_view, 4>, std::vector<std::uint64_t*>> early;
    const auto cancel = [&](Rows& rows, bool notes_early) {
        std::vector<std::size_t> columns(way.size());
        std::ranges::transform(way, columns.begin(), [&](const std::string& key) { return rows.column(key); });
        const auto way_of = [&](std::size_t row) {
            std::array<std::string_view, 4> texts;
            std::ranges::transform(columns, texts.begin(), [&](std::size_t column) { return rows.key(row, column); });
            return texts;
        };
        for (std::size_t row = 0; notes_early && row < rows.size(); ++row) {
            if (auto& amount = rows.values(row)[early_bytes]; amount > 0) {
                early[way_of(row)].push_back(&amount);
            }
        }
        for (std::size_t row = 0; !early.empty() && row < rows.size(); ++row) {
            auto& missing = rows.values(row)[missing_bytes];
            const auto found = missing > 0 ? early.find(way_of(row)) : early.end();
            while (found != early.end() && missing > 0 && !found->second.empty()) {
                auto& amount = *found->second.back();
                const auto common = std::min(missing, amount);
                missing -= common;
                amount -= common;
                if (amount == 0) {
                    found->second.pop_back();
                }
            }
        }
    };
    std::for_each(slices.rbegin(), slices.rend(), [&](Rows* rows) { cancel(*rows, true); });
    // The rest was on its way when the range began, as about as much is when it ends.
    std::for_each(slices.rbegin(), slices.rend(), [&](Rows* rows) { cancel(*rows, false); });
}

void place_losses(Rows& entries, const LinkConfig& link, const HopEvidence& evidence) {
    constexpr double kTrifle = 0.001;
    if (entries.total(far_bytes) == 0) {
        return;
    }
    std::array<Values, 2> near_and_far{};
    for (std::size_t row = 0; row < entries.size(); ++row) {
        Values& sum = near_and_far[entries.value(row, far_bytes) > 0 ? 1 : 0];
        std::ranges::transform(sum, entries.values(row), sum.begin(), std::plus{});
    }
    const auto far_share = lost_share(near_and_far[1]).value_or(0);
    const auto carried =
        evidence.switch_bytes.value_or(entries.total(bytes) + entries.total(packets) * link.framing_bytes);
    const bool is_full =
        evidence.capacity_bytes && static_cast<double>(carried) >= kFullLink * *evidence.capacity_bytes;
    if (far_share <= kTrifle || is_full || evidence.discards > 0 || lost_share(near_and_far[0]) >= far_share / 2) {
        return;
    }
    for (std::size_t row = 0; row < entries.size(); ++row) {
        if (const auto values = entries.values(row); values[far_bytes] > 0) {
            values[judged_bytes] = values[missing_bytes] = values[early_bytes] = values[far_bytes] = 0;
        }
    }
}

std::optional<std::uint64_t> lost_bytes(std::span<const std::uint64_t> values) {
    return values[judged_bytes] == 0 ? std::nullopt : std::optional(excess(values[missing_bytes], values[early_bytes]));
}

std::optional<double> lost_share(std::span<const std::uint64_t> values) {
    const auto lost = lost_bytes(values);
    return lost ? std::optional(static_cast<double>(*lost) / static_cast<double>(values[judged_bytes])) : std::nullopt;
}

Values sum_of(const Rows& entries) {
    Values sum{};
    for (std::size_t measure = 0; measure < sum.size(); ++measure) {
        sum[measure] = entries.total(measure);
    }
    return sum;
}

}  // namespace inquest::ledger
