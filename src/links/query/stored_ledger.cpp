#include "links/query/stored_ledger.h"

#include <algorithm>

#include "base/log.h"
#include "base/range_set.h"
#include "base/units.h"
#include "core/late_names.h"
#include "core/scanning.h"
#include "core/time_windows.h"
#include "links/query/raw_join.h"
#include "links/query/unwatched.h"

namespace inquest {
namespace {

constexpr std::size_t kIntervalsReadAtOnce = 200;

// Until it is this old, an interval is not expected to be stored.
constexpr Seconds kStoredWithin = 2 * kMinute;

// An unwatched sender stands under its address, until its agent says for any time whose address that is.
Rows with_hosts_named(Rows entries, const ledger::Places& places) {
    const auto host = entries.column(kHostKey);
    const auto user = entries.column("user");
    const auto name_for = [&](std::size_t row) {
        return entries.key(row, user) == ledger::kUnwatched ? places.host_of(entries.key(row, host)) : "";
    };
    bool has_news = false;
    for (std::size_t row = 0; row < entries.size() && !has_news; ++row) {
        has_news = !name_for(row).empty();
    }
    if (!has_news) {
        return entries;
    }
    Rows named(entries.dataset(), entries.keys());
    std::vector<std::string_view> keys(entries.keys().size());
    for (std::size_t row = 0; row < entries.size(); ++row) {
        for (std::size_t column = 0; column < keys.size(); ++column) {
            keys[column] = column == host && !name_for(row).empty() ? name_for(row) : entries.key(row, column);
        }
        named.add(named.row(keys), entries, row);
    }
    return named;
}

class SliceMaker {
public:
    SliceMaker(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch,
               std::span<const ledger::Segment> segments)
        : input_(input), link_(link), watch_(watch), segments_(segments), detail_(input.detail) {
        for (const auto range : slices_of(segments, watch.range, watch.step)) {
            result_.slices.push_back({.range = range});
        }
        if (watch.step == 0 && has_flow_records(input.network, watch)) {
            detail_.keys.emplace("peer");
        }
    }

    JoinedSlices make() && {
        for (const Seconds unit : {kHour, kMinute, Seconds{1}}) {
            if (unit == 1 ? watch_.unit < kMinute : watch_.unit <= unit) {
                choose(unit);
            }
        }
        if (fleet_rows_ >= input_.least_rows_for_stored) {
            read_chosen();
            const TimeRange due{watch_.range.since, std::min(watch_.range.until, input_.now - kStoredWithin)};
            for (const auto hole : read_.holes(watch_.range)) {
                result_.awaited_seconds += outdated_.seconds_in(hole);
                for (const auto part : outdated_.holes({hole.since, std::min(hole.until, due.until)})) {
                    const bool is_awaited = result_.has_stored && !needs_every_key() && part.length() >= kStoredWithin;
                    result_.awaited_seconds += is_awaited ? watch_.any_agent.seconds_in(part) : 0;
                }
            }
        }
        for (const auto hole : read_.holes(watch_.range)) {
            join_afresh(input_, link_, watch_, segments_, hole, [&](Joined joined, bool is_large) {
                const bool reduces = is_large || result_.has_stored;
                joined.most_rows = reduces ? joined.entries.size() : 0;
                add(std::move(joined), reduces);
            });
        }
        return std::move(result_);
    }

private:
    bool needs_every_key() const { return !detail_.is_within(stored_detail(input_.network)); }

    Joined& slice_at(Seconds time) {
        return *std::ranges::upper_bound(result_.slices, time, {}, [](const Joined& each) { return each.range.until; });
    }

    void choose(Seconds unit) {
        RangeSet open;
        for (const auto& slice : result_.slices) {
            for (const auto hole : taken_.holes(slice.range)) {
                if (const TimeRange whole{round_up(hole.since, unit), round_down(hole.until, unit)};
                    whole.length() > 0) {
                    open.add(whole);
                }
            }
        }
        for (const auto window : windows_over(open.ranges())) {
            for (const auto& stored : stored_intervals(input_, link_, watch_, window, unit)) {
                const auto range = stored.head.range;
                if (range.until > slice_at(range.since).range.until || taken_.seconds_in(range) > 0 ||
                    range.since % watch_.unit != 0 || range.until % watch_.unit != 0) {
                    continue;
                }
                fleet_rows_ += stored.head.fleet_rows;
                if (!stored.is_current) {
                    outdated_.add(range);
                } else if (stored.head.has_every_key || !needs_every_key()) {
                    taken_.add(range);
                    chosen_.push_back(stored);
                }
            }
        }
    }

    void read_chosen() {
        const auto part = detail_.is_within(Detail::of_users()) ? Summary::brief : Summary::full;
        std::optional<LateNames> names;
        for (auto first = chosen_.begin(), last = first; first != chosen_.end(); first = last) {
            std::map<Seconds, TimeRange> wanted;
            for (; last != chosen_.end() && wanted.size() < kIntervalsReadAtOnce && last->unit == first->unit &&
                   (last == first || std::prev(last)->head.range.until == last->head.range.since);
                 ++last) {
                wanted[last->head.range.since] = last->head.range;
            }
            const TimeRange range{first->head.range.since, std::prev(last)->head.range.until};
            for (const auto& summary : input_.history.summaries({ledger_series(link_), first->unit, range, part})) {
                checkpoint();
                auto joined = decoded(summary);
                if (joined && wanted[summary.start] == joined->range) {
                    read_.add(joined->range);
                    result_.has_stored = true;
                    if (!names) {
                        names.emplace(input_.history, watch_.range);
                    }
                    joined->entries =
                        with_hosts_named(names->applied(std::move(joined->entries)), watch_.places.at(summary.start));
                    add(std::move(*joined), part == Summary::full && !stored_detail(input_.network).is_within(detail_));
                }
            }
        }
    }

    static std::optional<Joined> decoded(const Summary& summary) {
        try {
            return joined_from(summary);
        } catch (const Error& error) {
            log_debug(error.what());  // The agents' rows still answer.
            return std::nullopt;
        }
    }

    void add(Joined joined, bool reduces) {
        constexpr std::size_t kFewEntries = 256;
        if (reduces && joined.entries.size() > kFewEntries && !Detail::of_flows().is_within(detail_)) {
            joined.entries = reduced(joined.entries, detail_);
            joined.is_reduced = true;
        }
        Joined& slice = slice_at(joined.range.since);
        entry_count_ -= slice.entries.size();
        slice.add(std::move(joined));
        entry_count_ += slice.entries.size();
        if (entry_count_ * ScanBudget::row_bytes(ledger::entries(), slice.entries.keys().size()) > kMaxScanBytes) {
            throw TooLarge("this query would sum more rows than fit in its limit of " + format_bytes(kMaxScanBytes));
        }
    }

    const LinkInput& input_;
    const LinkConfig& link_;
    const LinkWatch& watch_;
    std::span<const ledger::Segment> segments_;
    Detail detail_;
    std::vector<StoredInterval> chosen_;
    ledger::TimeSet taken_;
    ledger::TimeSet read_;
    ledger::TimeSet outdated_;
    std::uint64_t fleet_rows_ = 0;
    std::size_t entry_count_ = 0;
    JoinedSlices result_;
};

}  // namespace

std::vector<StoredInterval> stored_intervals(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch,
                                             TimeRange range, Seconds unit) {
    std::vector<StoredInterval> all;
    for (const auto& summary : input.history.summaries({ledger_series(link), unit, range})) {
        if (const auto head = LedgerHead::of(summary)) {
            all.push_back({unit, *head});
        }
    }
    if (all.empty()) {
        return all;
    }
    const auto settings = settings_stamp(link, input.network);
    DataStamps stamps(input.history, watch, range, unit);
    if (std::ranges::any_of(all, [](const StoredInterval& each) { return each.head.dependence.on_counters; })) {
        stamps.read_counters();
    }
    for (auto& each : all) {
        const LedgerHead& head = each.head;
        each.is_current = head.settings_stamp == settings && head.data_stamp == stamps.of(head.range, head.dependence);
    }
    return all;
}

JoinedSlices joined_slices(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch,
                           std::span<const ledger::Segment> segments) {
    return SliceMaker(input, link, watch, segments).make();
}

}  // namespace inquest
