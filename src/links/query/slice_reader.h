#pragma once

#include "core/select.h"
#include "links/ledger/slice.h"
#include "links/query/link_watch.h"

namespace inquest {

ledger::Names distinct_keys(const Rows& rows, std::string_view key);

// Who watched it, without any rows.
ledger::Slice empty_slice(const LinkWatch& watch, TimeRange range);

// Scans with every host's history moved to the hub's time, into the slices that a segment is cut into.
class SliceReader {
public:
    // For parts of `range`, which lies within the watch's.
    SliceReader(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch, TimeRange range);

    static TimeRange around(TimeRange range);

    void add_slices(std::vector<ledger::Slice>& slices, TimeRange range, std::size_t max_bytes) const;

    // The moments beside the range, whose counters may belong to bytes inside it.
    void add_margin(std::vector<ledger::Slice>& slices, TimeRange range) const;

    // The link's rows of each second, by `local_site` alone.
    HubTime::Steps read_seconds(TimeRange range) const;

    // The multicast groups with traffic that the link's configuration lists.
    const ledger::Names& listed_groups() const { return listed_groups_; }

private:
    using Target = std::function<Rows&(Seconds time)>;
    using Steps = HubTime::Steps;

    Steps scan(const Selection& wanted, HubTime::Passed passed = HubTime::Passed::once) const {
        return watch_.hub_time.scan(history_, wanted, passed);
    }
    static void gather(Steps steps, const Target& target);
    void read(const Selection& wanted, const Target& target) const { gather(scan(wanted), target); }
    void read_services(TimeRange range, Seconds step, const Target& counters, const Target& traffic) const;
    void read_relays(std::span<const ledger::Slice> slices, TimeRange range, const Target& relays,
                     const Target& clients) const;
    void read_drops(std::span<const ledger::Slice> slices, TimeRange range,
                    const std::function<ledger::Slice&(Seconds time)>& slice_at) const;
    Rows all_peers(TimeRange range) const;
    void choose_traffic(const LinkConfig& link, TimeRange range);

    const History& history_;
    const Network& network_;
    const LinkWatch& watch_;
    std::vector<std::vector<Filter>> traffic_filters_;
    ledger::Names service_hosts_;
    ledger::Names listed_groups_;
};

}  // namespace inquest
