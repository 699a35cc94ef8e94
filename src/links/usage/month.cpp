#include "links/usage/month.h"

#include <chrono>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace inquest::usage {
namespace {

using std::chrono::months;
using std::chrono::year_month;

year_month month_at(Seconds time, const UtcOffsets& offsets) {
    const std::chrono::year_month_day day(std::chrono::sys_days(std::chrono::days((time + offsets.at(time)) / kDay)));
    return day.year() / day.month();
}

Seconds start_of(year_month month, const UtcOffsets& offsets) {
    const Seconds noon = std::chrono::sys_days(month / 1).time_since_epoch().count() * kDay + kDay / 2;
    return offsets.step_around(noon - offsets.at(noon), kDay).since;
}

year_month typed_month(const std::string& text, year_month present) {
    constexpr int kLastYear = 9999;
    if (const auto word = lowercase(text); word == "last" || word == "this") {
        return present - months(word == "last" ? 1 : 0);
    }
    const auto numbers = replaced(text, {{"/", "-"}, {".", "-"}});
    auto parts = split(numbers, '-');
    if (parts.back().size() == 4) {
        std::swap(parts.front(), parts.back());
    }
    const auto year = parse_number<int>(parts.front()).value_or(0);
    const auto month = parse_number<unsigned>(parts.back()).value_or(0);
    if (parts.size() != 2 || year <= 1970 || year > kLastYear || month < 1 || month > 12) {
        throw bad_input(fmt::format("--month '{}' is not a month", printable(text)), "write 2026-12, or last");
    }
    return std::chrono::year(year) / std::chrono::month(month);
}

}  // namespace

TimeRange asked_month(Query& query) {
    const auto& offsets = query.utc_offsets;
    const auto typed = query.options.extract("month");
    const auto month = typed ? typed_month(typed.mapped(), month_at(query.now, offsets))
                             : month_at(std::min(query.range.until - 1, query.now), offsets);
    const TimeRange range{std::max<Seconds>(0, start_of(month, offsets)),
                          std::min(query.range.until, start_of(month + months(1), offsets))};
    if (range.length() <= 0) {
        throw bad_input(fmt::format("that month begins at {}, after the end of the range", format_time(range.since)));
    }
    return range;
}

std::string local_date(Seconds time, const UtcOffsets& offsets) {
    const auto text = format_time(time + offsets.at(time));
    return text.substr(0, text.find('T'));
}

}  // namespace inquest::usage
