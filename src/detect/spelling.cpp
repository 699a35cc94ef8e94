#include "detect/spelling.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <vector>

#include "base/text.h"

namespace inquest {
namespace {

constexpr std::size_t kLongestCell = 80;
constexpr double kLargestValue = 1e30;

bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

bool is_letter(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

std::string_view take_while(std::string_view& text, bool (*belongs)(char)) {
    const auto taken = text.substr(0, std::find_if_not(text.begin(), text.end(), belongs) - text.begin());
    text.remove_prefix(taken.size());
    return taken;
}

bool take(std::string_view& text, char wanted) {
    const bool found = text.starts_with(wanted);
    text.remove_prefix(found ? 1 : 0);
    return found;
}

int small_number(std::string_view digits) {
    return digits.size() > 4 ? -1 : parse_number<int>(digits).value_or(-1);
}

// From 1; 0 if the word is not the start of any.
template <std::size_t count>
int place_among(std::string_view word, const std::array<std::string_view, count>& names) {
    const auto found = std::find_if(names.begin(), names.end(), [&](auto name) { return name.starts_with(word); });
    return word.size() < 3 || found == names.end() ? 0 : found - names.begin() + 1;
}

class DateParser {
public:
    explicit DateParser(std::string_view text) : rest_(text) {}

    DateReadings parse() {
        while (!rest_.empty() && !failed_) {
            if (is_digit(rest_.front())) {
                read_digits();
            } else if (is_letter(rest_.front())) {
                read_word(lowercase(take_while(rest_, is_letter)));
            } else if (clock_ && (numbers_.size() + (month_ > 0 ? 1 : 0) == 3 || numbers_.empty()) &&
                       (rest_.front() == '+' || rest_.front() == '-')) {
                read_offset();
            } else {
                dotted_ = dotted_ || rest_.front() == '.';
                failed_ = std::string_view(" -/.,_").find(rest_.front()) == std::string_view::npos;
                rest_.remove_prefix(1);
            }
        }
        return failed_ ? DateReadings{} : readings();
    }

private:
    void set_clock(int hours, int minutes, int seconds) {
        failed_ = failed_ || clock_ || hours < 0 || hours > 24 || minutes < 0 || minutes > 59 || seconds < 0 ||
                  seconds > 60 || (hours == 24 && minutes + seconds > 0);
        clock_ = hours * kHour + minutes * kMinute + seconds;
        if (rest_.size() > 1 && (rest_[0] == '.' || rest_[0] == ',') && is_digit(rest_[1])) {
            rest_.remove_prefix(1);
            take_while(rest_, is_digit);
        }
    }

    void read_digits() {
        auto digits = take_while(rest_, is_digit);
        const bool after_date = numbers_.size() + (month_ > 0 ? 1 : 0) == 3;
        if (const char mark = rest_.empty() ? '\0' : rest_.front(); mark == ':' || (mark == '.' && after_date)) {
            rest_.remove_prefix(1);
            const int minutes = small_number(take_while(rest_, is_digit));
            set_clock(small_number(digits), minutes, take(rest_, mark) ? small_number(take_while(rest_, is_digit)) : 0);
            return;
        }
        if (numbers_.empty() && (digits.size() == 8 || digits.size() == 12 || digits.size() == 14) &&
            (digits.starts_with("19") || digits.starts_with("20"))) {
            numbers_ = {digits.substr(0, 4), digits.substr(4, 2), digits.substr(6, 2)};
            digits.remove_prefix(8);
        } else if (!after_date) {
            numbers_.push_back(digits);
            return;
        }
        if (digits.size() == 4 || digits.size() == 6) {
            set_clock(small_number(digits.substr(0, 2)), small_number(digits.substr(2, 2)),
                      digits.size() == 6 ? small_number(digits.substr(4)) : 0);
        } else {
            failed_ = !digits.empty();
        }
    }

    void read_word(const std::string& word) {
        static constexpr auto kMonths =
            std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july", "august",
                                             "september", "october", "november", "december"});
        static constexpr auto kWeekdays = std::to_array<std::string_view>(
            {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"});
        static constexpr auto kFillers =
            std::to_array<std::string_view>({"t", "z", "utc", "gmt", "at", "of", "st", "nd", "rd", "th", "m"});
        if (clock_ && (word == "am" || word == "pm" || word == "a" || word == "p")) {
            failed_ = *clock_ >= 13 * kHour;
            clock_ = *clock_ % (12 * kHour) + (word[0] == 'p' ? 12 * kHour : 0);
        } else if (const int month = place_among(word, kMonths); month > 0 && month_ == 0) {
            month_ = month;
        } else {
            failed_ = place_among(word, kWeekdays) == 0 && std::count(kFillers.begin(), kFillers.end(), word) == 0;
        }
    }

    void read_offset() {
        const int sign = rest_.front() == '-' ? -1 : 1;
        rest_.remove_prefix(1);
        const auto digits = take_while(rest_, is_digit);
        const int hours = small_number(digits.substr(0, 2));
        const auto minute_digits = take(rest_, ':')    ? take_while(rest_, is_digit)
                                   : digits.size() > 2 ? digits.substr(2)
                                                       : "0";
        const int minutes = small_number(minute_digits);
        failed_ = hours < 0 || hours > 14 || minutes < 0 || minutes > 59;
        offset_ = sign * (hours * kHour + minutes * kMinute);
    }

    std::optional<Seconds> moment(std::string_view year_digits, int month, int day) const {
        int year = small_number(year_digits);
        year += year_digits.size() != 2 ? 0 : year < 70 ? 2000 : 1900;
        if (year < 1900 || month < 1 || month > 12 || day < 1 || day > 31) {
            return std::nullopt;
        }
        const auto date = std::chrono::year(year) / month / day;
        if (!date.ok()) {
            return std::nullopt;
        }
        return std::chrono::sys_days(date).time_since_epoch().count() * kDay + clock_.value_or(0) - offset_;
    }

    DateReadings readings() const {
        const auto both = [&](std::optional<Seconds> time) {
            return DateReadings{time, time, !numbers_.empty(), clock_.has_value()};
        };
        if (numbers_.empty() && month_ == 0) {
            return both(clock_);
        }
        if (numbers_.size() != (month_ > 0 ? 2U : 3U)) {
            return {};
        }
        const int first = small_number(numbers_[0]);
        const int second = small_number(numbers_[1]);
        const bool year_first = numbers_[0].size() == 4;
        if (month_ > 0) {
            return both(year_first ? moment(numbers_[0], month_, second) : moment(numbers_[1], month_, first));
        }
        if (year_first) {
            return both(moment(numbers_[0], second, small_number(numbers_[2])));
        }
        // Nobody writes the month first with dots.
        auto result = both(moment(numbers_[2], second, first));
        result.month_first = dotted_ ? result.day_first : moment(numbers_[2], first, second);
        return result;
    }

    std::string_view rest_;
    std::vector<std::string_view> numbers_;
    int month_ = 0;
    std::optional<Seconds> clock_;
    Seconds offset_ = 0;
    bool dotted_ = false;
    bool failed_ = false;
};

// Groups must have three digits (or two, as in India, before the last), and the first cannot begin with a zero.
std::optional<double> with_decimal_mark(std::string_view text, char decimal) {
    const auto whole = text.substr(0, std::min(text.find(decimal), text.find_first_of("eE")));
    std::string plain;
    std::size_t in_group = 0;
    bool grouped = false;
    for (const char letter : whole) {
        if (is_digit(letter)) {
            plain += letter;
            ++in_group;
        } else if (in_group == 0 || in_group > 3 || (grouped && in_group < 2) || plain.front() == '0') {
            return std::nullopt;
        } else {
            grouped = true;
            in_group = 0;
        }
    }
    if (grouped && in_group != 3) {
        return std::nullopt;
    }
    if (const auto rest = text.substr(whole.size()); rest.starts_with(decimal)) {
        plain.append(".").append(rest.substr(1));
    } else {
        plain += rest;
    }
    const auto value = parse_number<double>(plain);
    return value && *value <= kLargestValue ? value : std::nullopt;
}

}  // namespace

DateReadings read_date(std::string_view text) {
    return text.size() > kLongestCell ? DateReadings{} : DateParser(text).parse();
}

NumberReadings read_number(std::string_view text) {
    const auto first_digit = text.find_first_of("0123456789");
    if (first_digit == std::string_view::npos || text.size() > kLongestCell) {
        return {};
    }
    const auto start =
        first_digit - (first_digit > 0 && (text[first_digit - 1] == '.' || text[first_digit - 1] == ','));
    const auto end = text.find_last_of("0123456789") + 1;
    NumberReadings readings;
    bool negative = false;
    for (const char letter : text.substr(0, start)) {
        if (is_letter(letter)) {
            return {};
        }
        negative = negative || letter == '-' || letter == '(';
    }
    negative = negative || text.substr(end) == "-";
    for (const char letter : std::string(text.substr(0, start)) + std::string(text.substr(end))) {
        if (std::string_view("+-(). '").find(letter) == std::string_view::npos) {
            readings.unit += letter;
        }
    }
    const auto body = text.substr(start, end - start);
    const auto mantissa = body.substr(0, body.find_first_of("eE"));
    if (mantissa.find_first_not_of("0123456789., '\xa0") != std::string_view::npos) {
        return {};
    }
    for (const auto& [reading, mark] : {std::pair{&readings.decimal_point, '.'}, {&readings.decimal_comma, ','}}) {
        if (const auto value = with_decimal_mark(body, mark)) {
            *reading = negative ? -*value : *value;
        }
    }
    return readings;
}

bool means_no_value(std::string_view text) {
    static constexpr auto kWords =
        std::to_array<std::string_view>({"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "nil",
                                         "undefined", "inf", "+inf", "-inf", "\\n", "\u2014"});
    return text.size() < 10 && (text.empty() || !is_digit(text.back())) &&
           std::count(kWords.begin(), kWords.end(), lowercase(text)) > 0;
}

}  // namespace inquest
