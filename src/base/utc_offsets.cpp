#include "base/utc_offsets.h"

#include <algorithm>
#include <ctime>
#include <numeric>

#include <fmt/core.h>

#include "base/dates.h"
#include "base/error.h"
#include "base/text.h"

namespace inquest {
namespace {

// Two a year since 1970 fit.
constexpr std::size_t kMaxChanges = 200;

Seconds local_offset(Seconds time) {
    std::tm fields{};
    ::localtime_r(&time, &fields);
    return round_down(fields.tm_gmtoff, kMinute);
}

std::string offset_text(Seconds offset) {
    return fmt::format("{}{:02}:{:02}", offset < 0 ? '-' : '+', std::abs(offset) / kHour,
                       std::abs(offset) % kHour / kMinute);
}

// A + that was not escaped in a URL arrives as a space.
std::optional<Seconds> read_offset(std::string_view text) {
    if (text.size() != 6 || text.find_first_of("+- ") != 0 || text[3] != ':') {
        return std::nullopt;
    }
    const auto hours = parse_number<unsigned>(text.substr(1, 2));
    const auto minutes = parse_number<unsigned>(text.substr(4));
    if (!hours || !minutes || *hours > 24 || *minutes > 59) {
        return std::nullopt;
    }
    return (*hours * kHour + *minutes * kMinute) * (text[0] == '-' ? -1 : 1);
}

}  // namespace

UtcOffsets UtcOffsets::of_local_zone(TimeRange range) {
    UtcOffsets offsets;
    Seconds current = offsets.first_ = local_offset(range.since);
    // No zone changes its clocks twice in a week.
    constexpr Seconds kWeek = 7 * kDay;
    for (Seconds from = range.since; from < range.until && offsets.changes_.size() < kMaxChanges; from += kWeek) {
        Seconds before = from;
        Seconds after = std::min(from + kWeek, range.until);
        if (local_offset(after) != current) {
            while (after - before > 1) {
                const Seconds middle = std::midpoint(before, after);
                (local_offset(middle) == current ? before : after) = middle;
            }
            current = offsets.changes_[after] = local_offset(after);
        }
    }
    return offsets;
}

UtcOffsets UtcOffsets::parse(std::string_view text) {
    const auto refusal = [&] {
        return bad_input(fmt::format("'{}' is not an offset from UTC", printable(text)),
                         "write -05:00, or with a change of the clocks -05:00,2026-11-01T07:00:00Z/-06:00");
    };
    const auto parts = split(text, ',');
    const auto first = read_offset(parts[0]);
    if (!first || parts.size() > kMaxChanges + 1) {
        throw refusal();
    }
    UtcOffsets offsets;
    offsets.first_ = *first;
    for (std::size_t i = 1; i < parts.size(); ++i) {
        const auto halves = split(parts[i], '/');
        const auto offset = read_offset(halves.back());
        if (halves.size() != 2 || !offset || !read_date(halves[0]).has_zone) {
            throw refusal();
        }
        offsets.changes_[parse_time(halves[0], 0)] = *offset;
    }
    return offsets;
}

std::string UtcOffsets::text() const {
    auto text = offset_text(first_);
    for (const auto& [time, offset] : changes_) {
        text += fmt::format(",{}/{}", format_time(time), offset_text(offset));
    }
    return text;
}

Seconds UtcOffsets::at(Seconds time) const {
    const auto next = changes_.upper_bound(time);
    return next == changes_.begin() ? first_ : std::prev(next)->second;
}

TimeRange UtcOffsets::step_around(Seconds time, Seconds step) const {
    const auto shown_start = [&](Seconds instant) { return round_down(instant + at(instant), step); };
    const Seconds shown = shown_start(time);
    TimeRange range{shown - at(time), shown + step - at(time)};
    const auto next = changes_.upper_bound(time);
    for (auto change = std::make_reverse_iterator(next); change != changes_.rend() && change->first >= range.since;
         ++change) {
        if (shown_start(change->first - 1) != shown) {
            range.since = change->first;
            break;
        }
        range.since = shown - at(change->first - 1);
    }
    for (auto change = next; change != changes_.end() && change->first <= range.until; ++change) {
        if (shown_start(change->first) != shown) {
            range.until = change->first;
            break;
        }
        range.until = shown + step - change->second;
    }
    return range;
}

Seconds UtcOffsets::common_step(Seconds step) const {
    Seconds of_offsets = std::gcd(step, first_);
    Seconds of_changes = step;
    for (const auto& [time, offset] : changes_) {
        of_offsets = std::gcd(of_offsets, offset);
        of_changes = std::gcd(of_changes, time);
    }
    return step == 0 || step % kHour != 0 || of_offsets == step ? step : std::gcd(of_offsets, of_changes);
}

UtcOffsets UtcOffsets::in_whole_hours() const {
    UtcOffsets whole;
    whole.first_ = round_down(first_, kHour);
    for (const auto& [time, offset] : changes_) {
        whole.changes_[round_down(time, kHour)] = round_down(offset, kHour);
    }
    return whole;
}

}  // namespace inquest
