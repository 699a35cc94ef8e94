#include "links/usage/hours.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/apportion.h"
#include "base/identifier.h"
#include "core/block.h"
#include "core/scanning.h"
#include "links/ledger/losses.h"
#include "links/query/stamps.h"

namespace inquest::usage {
namespace {

// About 150 steps, so that the entries of a large fleet fit.
constexpr Seconds kMinutesReadAtOnce = 12 * kHour;
constexpr Seconds kHoursReadAtOnce = 6 * kDay;

bool has_minutes_at(const History& history, Seconds time) {
    return history.scan({.dataset = &addresses::dataset(), .range = {time, time + 1}, .step = 1}).step < kHour;
}

Slot slot_of(const LinkReport& report, const LinkPeriod& period, TimeRange range) {
    Slot slot{period.balance, report.watch.any_agent.seconds_in(range)};
    slot.balance.uncertainty_bytes -= period.inner_edge_bytes;
    slot.lost_bytes = ledger::lost_bytes(ledger::sum_of(period.entries)).value_or(0);
    const auto unexplained = slot.balance.unexplained_bytes().value_or(0);
    if (const Seconds unwatched = period.range.length() - report.watch.any_agent.seconds_in(period.range);
        unwatched > 0 && unexplained > 0) {
        slot.unwatched_bytes = std::min<std::uint64_t>(
            unexplained, scaled(slot.balance.switch_bytes.value_or(0), unwatched, period.range.length()));
    }
    return slot;
}

void add_owners(Rows& sum, std::size_t slot, const Rows& entries, bool is_counted, const LinkReport& report) {
    auto keys = owners().keys;
    keys.pop_back();
    const auto rows = regroup(entries, keys, {}, report.fields);
    std::vector<std::string_view> texts(owners().keys.size(), is_counted ? "yes" : "");
    for (std::size_t row = 0; row < rows.size(); ++row) {
        for (std::size_t column = 0; column < keys.size(); ++column) {
            texts[column] = rows.key(row, column);
        }
        if (const auto bytes = rows.value(row, ledger::bytes); bytes > 0) {
            const auto own = sum.row(texts);
            sum.values(own)[slot] += bytes;
        }
    }
}

void add_hours(std::vector<Hour>& hours, const LinkReport& report, bool with_owners) {
    const LinkWatch& watch = report.watch;
    for (auto period = report.periods.begin(); period != report.periods.end();) {
        Hour hour{round_down(period->first, kHour), watch.step > kSlot, 0, report.capacities.link};
        Rows rows(owners());
        for (; period != report.periods.end() && period->first < hour.start + kHour; ++period) {
            const auto& [start, own] = *period;
            const auto slot = static_cast<std::size_t>((start - hour.start) / kSlot);
            const TimeRange range{std::max(start, watch.range.since), std::min(start + watch.step, watch.range.until)};
            hour.slots.at(slot) = slot_of(report, own, range);
            if (with_owners) {
                add_owners(rows, slot, own.entries, own.balance.switch_bytes.has_value(), report);
                add_owners(rows, slot, own.uncounted, false, report);
            }
        }
        hour.packed_owners = rows.empty() ? "" : compress(encode_block(rows));
        hours.push_back(std::move(hour));
    }
}

void make_piece(std::vector<Hour>& hours, const LinkInput& input, const LinkConfig& link, TimeRange range,
                bool with_owners) {
    const Seconds middle = round_up(range.since + range.length() / 2 - kHour / 2, kHour);
    const bool can_halve = middle > range.since && middle < range.until;
    try {
        const auto asking = input.with(with_owners ? Detail{{"host", "uid", "program", "job"}} : Detail::of_users());
        // One hour without minutes makes all steps of a report that long.
        if (!can_halve || watch_of(asking, link, range, kSlot).step == kSlot ||
            (!has_minutes_at(input.history, range.since) && !has_minutes_at(input.history, range.until - 1))) {
            add_hours(hours, report_on(asking, link, range, kSlot, LinkSeconds::counted), with_owners);
            return;
        }
    } catch (const TooLarge&) {
        if (!can_halve) {
            throw;
        }
    }
    make_piece(hours, input, link, {range.since, middle}, with_owners);
    make_piece(hours, input, link, {middle, range.until}, with_owners);
}

}  // namespace

Stamps::Stamps(const History& history, const Network& network, const LinkConfig& link, TimeRange range)
    : settings_(settings_stamp(link, network)), first_hour_(round_down(range.since, kHour)) {
    range = {first_hour_, round_up(range.until, kHour)};
    by_hour_.resize(range.length() / kHour);
    ledger::Names sources{std::string(traffic::kSource)};
    for (const auto& member : link.members) {
        sources.insert(switches::source(member.switch_name, member.interface));
        settings_ += stable_hash(fmt::format("{} {} {}", member.switch_name, member.interface, member.outbound));
    }
    // A store may list one time twice, in two resolutions.
    std::map<std::string, RangeSet> reported;
    for (const auto& interval : history.coverage(range)) {
        if (interval.problem.empty() && interval.range.overlaps(range) &&
            (sources.contains(interval.source) || interval.source.starts_with("service:"))) {
            reported[interval.host + "\n" + interval.source].add(
                {std::max(interval.range.since, range.since), std::min(interval.range.until, range.until)});
        }
    }
    for (const auto& [who, times] : reported) {
        const auto weight = stable_hash(who) | 1;
        for (const auto [since, until] : times.ranges()) {
            recorded_.add({round_down(since, kHour), round_up(until, kHour)});
            for (Seconds hour = round_down(since, kHour); hour < until; hour += kHour) {
                by_hour_[(hour - first_hour_) / kHour] +=
                    weight * (std::min(until, hour + kHour) - std::max(since, hour));
            }
        }
    }
}

std::uint64_t Stamps::of(Seconds hour) const {
    return settings_ + by_hour_.at((hour - first_hour_) / kHour);
}

std::vector<Hour> make_hours(const LinkInput& input, const LinkConfig& link, TimeRange range, bool with_owners) {
    std::vector<Hour> hours;
    for (Seconds since = range.since, until = 0; since < range.until; since = until) {
        checkpoint();
        until = std::min(range.until, round_down(since, kHour) + kHoursReadAtOnce);
        if (has_minutes_at(input.history, since) || has_minutes_at(input.history, until - 1)) {
            until = std::min(until, round_down(since, kHour) + kMinutesReadAtOnce);
        }
        make_piece(hours, input, link, {since, until}, with_owners);
    }
    return hours;
}

std::map<Seconds, Hour> current_hours(const History& history, const LinkConfig& link, const Stamps& stamps,
                                      TimeRange range, bool with_owners) {
    std::map<Seconds, Hour> hours;
    for (const bool is_coarse : {false, true}) {
        for (auto& summary : history.summaries(
                 {series_name(link, is_coarse), kHour, range, with_owners ? Summary::full : Summary::head})) {
            if (auto hour = Hour::of(std::move(summary)); hour && hour->stamp == stamps.of(hour->start)) {
                hours.try_emplace(hour->start, std::move(*hour));
            }
        }
    }
    return hours;
}

Hours read_hours(const LinkInput& input, const LinkConfig& link, TimeRange range, bool with_owners) {
    Hours result{.range = range};
    const TimeRange past{range.since, std::min(range.until, input.now + 1)};
    if (past.length() <= 0) {
        return result;
    }
    const Stamps stamps(input.history, input.network, link, past);
    auto missing = stamps.recorded();
    missing.remove({0, past.since});
    missing.remove({past.until, kAllTime.until});
    const TimeRange starts{round_down(past.since, kHour), past.until};
    for (auto& [start, hour] : current_hours(input.history, link, stamps, starts, with_owners)) {
        const TimeRange part{std::max(past.since, start), std::min(past.until, start + kHour)};
        if (const Seconds unit = hour.is_coarse ? kHour : kSlot; part.since % unit == 0 && part.until % unit == 0) {
            hour.cut_to(part);
            missing.remove(part);
            result.hours.push_back(std::move(hour));
        }
    }
    for (const auto hole : missing.ranges()) {
        std::ranges::move(make_hours(input, link, hole, with_owners), std::back_inserter(result.hours));
    }
    std::ranges::sort(result.hours, {}, &Hour::start);
    // A stored hour can be cut at any slot, however coarse the history has become.
    const auto widened = input.history.scan({.dataset = &addresses::dataset(), .range = past}).range;
    if (missing.overlaps(TimeRange{past.since, past.since + 1})) {
        result.range.since = widened.since;
    }
    if (missing.overlaps(TimeRange{past.until - 1, past.until})) {
        result.range.until = std::max(range.until, widened.until);
    }
    return result;
}

}  // namespace inquest::usage
