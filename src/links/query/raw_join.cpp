#include "links/query/raw_join.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/scanning.h"
#include "links/query/service_caveats.h"
#include "links/query/slice_reader.h"

namespace inquest {
namespace {

// Of the rows that are read for several slices together.
constexpr std::size_t kBytesJoinedAtOnce = 60'000'000;

// Each costs a few scans. A partial second that gets none spoils less than 1% of a longer slice.
std::vector<Seconds> cuts_of(const LinkWatch& watch) {
    constexpr std::size_t kMostCuts = 12;
    std::set<Seconds> around_partial;
    for (const auto run : watch.noted_partial.within(watch.range)) {
        around_partial.insert({run.since, run.until});
    }
    auto cuts = watch.places.period_starts();
    std::copy_n(around_partial.begin(), std::min(around_partial.size(), kMostCuts), std::back_inserter(cuts));
    return cuts;
}

void note_sums(Joined& joined, const Rows& rows, const LinkConfig& link) {
    Rows by_site(rows.dataset(), {"local_site"});
    by_site.merge(rows);
    std::array<std::uint64_t, 2> reverse{};
    for (std::size_t row = 0; row < by_site.size(); ++row) {
        const auto values = by_site.values(row);
        if (std::ranges::count(link.carries, by_site.key(row, 0), &SitePair::from) > 0) {
            joined.sent_bytes += values[traffic::sent_bytes] + values[traffic::sent_packets] * link.framing_bytes;
            reverse[0] += values[traffic::received_bytes];
        } else {
            joined.received_bytes +=
                values[traffic::received_bytes] + values[traffic::received_packets] * link.framing_bytes;
            reverse[1] += values[traffic::sent_bytes];
        }
    }
    joined.reverse_bytes = std::ranges::max(reverse);
}

void note_clocks(Joined& joined, const Rows& rows, const HostClocks& clocks) {
    for (const auto& host : clocks.empty() ? ledger::Names{} : distinct_keys(rows, kHostKey)) {
        if (const auto found = clocks.find(host); found != clocks.end()) {
            const HostClock& clock = found->second;
            const double doubt = std::abs(clock.ahead_seconds - static_cast<double>(clock.shift)) + clock.doubt_seconds;
            joined.clock_doubt_us =
                std::max<std::uint64_t>(joined.clock_doubt_us, std::llround(1e6 * std::max(0., doubt)));
        }
    }
}

void note_peers(Joined& joined, const ledger::Slice& slice, const ledger::Places& places) {
    const Rows& rows = slice.traffic;
    const auto peer = rows.column("peer");
    std::vector<bool> has_sent(rows.text_count(peer));
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (ledger::is_multicast(rows, row)) {
            const auto local = rows.key(row, "local");
            joined.groups.emplace(is_group(local) ? local : rows.key(row, peer));
            ++joined.feed_rows;
        }
        if (rows.value(row, traffic::received_bytes) > 0) {
            has_sent[rows.ids(row)[peer]] = true;
        }
    }
    for (Rows::TextId id = 0; id < has_sent.size(); ++id) {
        const auto host = has_sent[id] ? places.host_of(rows.text(peer, id)) : "";
        if (!host.empty() && !slice.watched.contains(host)) {
            joined.silent_senders.emplace(host);
        }
    }
}

class RawJoin {
public:
    RawJoin(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch,
            std::span<const ledger::Segment> segments, TimeRange range)
        : input_(input), link_(link), watch_(watch), segments_(segments), reader_(input, link, watch, range) {}

    std::vector<Joined> join(TimeRange range, std::size_t max_bytes) const {
        const auto margins = SliceReader::around(range);
        std::vector<ledger::Slice> slices;
        reader_.add_margin(slices, {margins.since, range.since});
        for (const auto part : slices_of(segments_, range, 0)) {
            reader_.add_slices(slices, part, max_bytes);
        }
        reader_.add_margin(slices, {range.until, margins.until});
        auto charged = ledger::charge(link_, slices, watch_.places, input_.network);

        std::vector<Joined> all;
        for (std::size_t i = 1; i + 1 < slices.size(); ++i) {
            checkpoint();
            const ledger::Slice& slice = slices[i];
            Joined& joined = all.emplace_back(Joined{.range = slice.range,
                                                     .entries = std::move(charged[i]),
                                                     .groups = reader_.listed_groups(),
                                                     .has_relays = !slice.relay_traffic.empty()});
            note_sums(joined, slice.traffic, link_);
            note_clocks(joined, slice.traffic, watch_.hub_time.clocks());
            note_peers(joined, slice, watch_.places.at(slice.range.since));
            note_services(joined, slice, watch_.places, input_.network);
        }
        return all;
    }

private:
    const LinkInput& input_;
    const LinkConfig& link_;
    const LinkWatch& watch_;
    std::span<const ledger::Segment> segments_;
    SliceReader reader_;
};

}  // namespace

std::vector<ledger::Segment> segments_in(const LinkWatch& watch, const ledger::TimesByHost& pollers) {
    return ledger::segments_of(watch.range, watch.unit, watch.settled, pollers, watch.agents, cuts_of(watch));
}

std::vector<TimeRange> slices_of(std::span<const ledger::Segment> segments, TimeRange range, Seconds step) {
    std::vector<TimeRange> slices;
    for (const auto& segment : segments) {
        const Seconds until = std::min(segment.range.until, range.until);
        for (Seconds since = std::max(segment.range.since, range.since); since < until; since = slices.back().until) {
            slices.push_back({since, step == 0 ? until : std::min(until, round_down(since, step) + step)});
        }
    }
    return slices;
}

void join_afresh(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch,
                 std::span<const ledger::Segment> segments, TimeRange range,
                 const std::function<void(Joined slice, bool is_large)>& take) {
    const RawJoin joiner(input, link, watch, segments, range);
    const auto slices = slices_of(segments, range, watch.step);
    std::size_t at_once = slices.size();
    for (std::size_t first = 0; first < slices.size();) {
        const auto count = std::min(at_once, slices.size() - first);
        std::vector<Joined> some;
        try {
            some = joiner.join({slices[first].since, slices[first + count - 1].until},
                               count > 1 ? kBytesJoinedAtOnce : kMaxScanBytes);
        } catch (const TooLarge&) {
            if (count == 1) {
                throw;
            }
            at_once = (count + 3) / 4;
            continue;
        }
        for (auto& joined : some) {
            take(std::move(joined), at_once < slices.size());
        }
        first += count;
    }
}

}  // namespace inquest
