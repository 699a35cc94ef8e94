#include "base/dates.h"

#include <algorithm>
#include <ctime>
#include <span>
#include <sstream>

#include <date/date.h>

#include "base/text.h"

namespace inquest {
namespace {

using Fields = date::fields<std::chrono::seconds>;

enum class Order { fixed, day_first, month_first };

struct Format {
    std::string_view pattern;
    Order order = Order::fixed;
    std::size_t digits = 0;  // Of fields that no separator divides.
};

// A space is any number of separators, and "%n " at least one. A year at the end may have two digits.
constexpr Format kDates[] = {{"%Y%n %m%n %d"},
                             {"%d%n %m%n %Y", Order::day_first},
                             {"%m%n %d%n %Y", Order::month_first},
                             {"%Y%m%d", Order::fixed, 8},
                             {"%d %b %Y"},
                             {"%Y %b %d"},
                             {"%b %d %T %Y"},
                             {"%b %d %r %Y"},
                             {"%b %d %R%n %Y"},
                             {"%b %d%n %Y"}};
constexpr Format kClocks[] = {
    {"%T"}, {"%R"}, {"%H.%M.%S"}, {"%H.%M"}, {"%H%M%S", Order::fixed, 6}, {"%H%M", Order::fixed, 4}};
constexpr std::size_t kLongestDate = 80;
constexpr std::string_view kDigits = "0123456789";

// How many bytes at the start of the text have the format, or 0.
std::size_t match(std::string_view text, Format format, Fields& fields) {
    thread_local std::istringstream in;
    in.clear();
    // A stream that has met its end does not tell its position.
    in.str(std::string(text) + '|');
    date::from_stream(in, std::string(format.pattern).c_str(), fields, static_cast<std::string*>(nullptr));
    const std::size_t length = in ? static_cast<std::size_t>(in.tellg()) : 0;
    return length >= format.digits ? length : 0;
}

void skip(std::string_view& text, std::string_view bytes) {
    text.remove_prefix(std::min(text.find_first_not_of(bytes), text.size()));
}

void skip_weekday(std::string_view& text) {
    skip(text, " ,.");
    if (Fields ignored; text.find_first_of("mtwfs") == 0) {
        text.remove_prefix(match(text, {"%a"}, ignored));
        skip(text, " ,.");
    }
}

// Alone, 09.14 and 0914 are numbers.
std::optional<Seconds> take_clock(std::string_view& text, DateReadings& readings) {
    for (const auto& format : std::span(kClocks).first(readings.has_date ? std::size(kClocks) : 2)) {
        Fields fields;
        const auto length = match(text, format, fields);
        if (length == 0 || fields.tod.minutes().count() > 59 || fields.tod.seconds().count() > 60) {
            continue;
        }
        if (text.remove_prefix(length); text.find_first_of(".,") == 0) {
            const auto digits = text.substr(1, text.find_first_not_of(kDigits, 1) - 1);
            readings.fraction = parse_number<double>("0." + std::string(digits)).value_or(0);
            text.remove_prefix(digits.size() + 1);
        }
        Seconds clock = fields.tod.to_duration().count();
        if (skip(text, " "); clock < 13 * kHour && (text.starts_with("am") || text.starts_with("pm"))) {
            clock = clock % (12 * kHour) + (text[0] == 'p' ? 12 * kHour : 0);
            text.remove_prefix(2);
        }
        return clock;
    }
    return std::nullopt;
}

void take_date(std::string_view& text, std::optional<Seconds>& clock, DateReadings& readings) {
    std::string spaced(text);
    std::ranges::replace_if(spaced, [](char letter) { return std::string_view("-/.,_").find(letter) < 5; }, ' ');
    std::size_t taken = 0;
    for (const auto& format : kDates) {
        Fields fields;
        const auto written = text.substr(0, match(spaced, format, fields));
        int year = static_cast<int>(fields.ymd.year());
        // In "Dec 25 09:14:30", 09 is no year.
        if (format.pattern.ends_with('Y') && written.find_last_not_of(kDigits) + 3 == written.size() &&
            !text.substr(written.size()).starts_with(':')) {
            year += year < 70 ? 2000 : 1900;
        }
        const auto day = date::year(year) / fields.ymd.month() / fields.ymd.day();
        // Nobody writes the month first with dots.
        const bool dotted = written.find('.') != std::string_view::npos;
        if (written.empty() || !day.ok() || year < 1900 || (format.digits > 0 && year >= 2100) ||
            (dotted && format.order == Order::month_first) || !fields.tod.in_conventional_range()) {
            continue;
        }
        taken = written.size();
        clock = fields.has_tod ? fields.tod.to_duration().count() : clock;
        readings.has_date = true;
        readings.order_is_local = format.order != Order::fixed;
        const Seconds midnight = date::sys_days(day).time_since_epoch().count() * kDay;
        readings.day_first = format.order == Order::month_first ? readings.day_first : midnight;
        if (format.order != Order::day_first || dotted) {
            readings.month_first = midnight;
            break;
        }
    }
    text.remove_prefix(taken);
}

}  // namespace

DateReadings read_date(std::string_view text) {
    if (text.size() > kLongestDate || text.find_first_of(kDigits) == std::string_view::npos) {
        return {};
    }
    auto plain = replaced(lowercase(text), {{"utc", "z"}, {"gmt", "z"}, {"september", "sep"}, {"sept", "sep"}});
    plain = replaced(std::move(plain), {{"1st", "1"}, {"2nd", "2"}, {"3rd", "3"}, {"th ", " "}, {"th,", ","}});
    plain = replaced(std::move(plain), {{" of ", " "}, {" at ", " "}, {".m.", "m"}, {"day", ""}});
    plain = replaced(std::move(plain), {{"tues", "tue"}, {"wednes", "wed"}, {"thurs", "thu"}, {"satur", "sat"}});
    DateReadings readings{.has_zone = plain.find('z') != std::string::npos};
    std::ranges::replace(plain, 'z', ' ');
    text = trim(plain);
    skip_weekday(text);
    auto clock = take_clock(text, readings);
    if (take_date(text, clock, readings); readings.has_date && !clock) {
        skip_weekday(text);
        skip(text, "t _-/:");
        clock = take_clock(text, readings);
    }
    skip_weekday(text);
    Seconds offset = 0;
    // The library's %z overflows on a minus without digits.
    for (const auto& format : {Format{"%R"}, Format{"%H%M", Order::fixed, 4}, Format{"%H"}}) {
        if (Fields zone; text.find_first_of("+-") == 0 && match(text.substr(1), format, zone) + 1 == text.size() &&
                         zone.has_tod && zone.tod.in_conventional_range() && zone.tod.hours().count() <= 14) {
            offset = zone.tod.to_duration().count() * (text[0] == '-' ? -1 : 1);
            readings.has_zone = true;
            text = {};
        }
    }
    if (!text.empty() || !(clock || readings.has_date) || clock > kDay) {
        return {};
    }
    readings.has_clock = clock.has_value();
    for (auto* reading : {&readings.day_first, &readings.month_first}) {
        if (*reading || !readings.has_date) {
            *reading = reading->value_or(0) + clock.value_or(0) - offset;
        }
    }
    return readings;
}

std::optional<Seconds> DateReadings::instant() const {
    if (!has_date || order_is_local) {
        return std::nullopt;
    }
    return has_zone ? *day_first : from_local_time(*day_first);
}

std::optional<Seconds> read_time_of_day(std::string_view text) {
    auto plain = replaced(lowercase(trim(text)), {{"noon", "12:00"}, {"midnight", "00:00"}});
    const auto digits = std::min(plain.find_first_not_of(kDigits), plain.size());
    if (digits == 4 && plain.size() == 4) {
        plain.insert(2, ":");
    } else if (const auto rest = trim(std::string_view(plain).substr(digits)); rest == "am" || rest == "pm") {
        plain.insert(digits, ":00");
    }
    const auto readings = read_date(plain);
    return readings.has_date || readings.has_zone ? std::nullopt : readings.day_first;
}

Seconds local_time_on_day(Seconds time, int days, Seconds clock) {
    std::tm local{};
    ::localtime_r(&time, &local);
    return from_local_time(round_down(time + local.tm_gmtoff, kDay) + days * kDay + clock);
}

Seconds from_local_time(Seconds shown) {
    std::tm fields{};
    ::gmtime_r(&shown, &fields);
    fields.tm_isdst = -1;
    return std::mktime(&fields);
}

}  // namespace inquest
