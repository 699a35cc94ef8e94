#include "alerting/detect/series_csv.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "alerting/detect/series_samples.h"
#include "alerting/detect/spelling.h"
#include "base/dates.h"
#include "base/error.h"
#include "base/text.h"

namespace inquest {
namespace {

constexpr double kLastTime = 253'402'300'799;

Error at_line(std::size_t line, const std::string& problem, std::string advice = {}) {
    return bad_input(fmt::format("line {}: {}", line, problem), std::move(advice));
}

std::string shown(std::string_view cell) {
    return printable(cell.substr(0, 60));
}

// A column whose cells each have up to two readings, of which one must hold for them all.
class TwoReadings {
public:
    struct Words {
        const char* either;  // "the day or the month first"
        const char* advice;
    };

    // NaN stands for no value.
    void add(std::optional<double> first, std::optional<double> second, std::size_t line, std::string_view cell) {
        const std::optional<double> both[] = {first, second};
        for (int way = 0; way < 2; ++way) {
            values_[way].push_back(both[way].value_or(NAN));
            if (!both[way] && both[1 - way] && !against_[way]) {
                against_[way] = {line, shown(cell)};
            }
        }
        if (first && second && *first != *second && !differing_) {
            differing_ = {line, shown(cell)};
        }
    }

    // `told` is the user's choice, and `usual` what to take if nothing in the column decides.
    std::vector<double> decide(std::optional<int> told, std::optional<int> usual, Words words) && {
        if (told && against_[*told]) {
            throw at_line(against_[*told]->line, fmt::format("'{}' cannot be read as you said", against_[*told]->cell),
                          words.advice);
        }
        if (against_[0] && against_[1]) {
            const int later = against_[1]->line > against_[0]->line ? 1 : 0;
            throw at_line(against_[later]->line,
                          fmt::format("'{}' is not spelled like '{}' of line {}", against_[later]->cell,
                                      against_[1 - later]->cell, against_[1 - later]->line));
        }
        if (!told && !usual && !against_[0] && !against_[1] && differing_) {
            throw at_line(differing_->line, fmt::format("'{}' may have {}", differing_->cell, words.either),
                          words.advice);
        }
        return std::move(values_[told ? *told : against_[0] ? 1 : against_[1] ? 0 : usual.value_or(0)]);
    }

private:
    struct Example {
        std::size_t line;
        std::string cell;
    };

    std::vector<double> values_[2];
    std::optional<Example> against_[2];
    std::optional<Example> differing_;
};

std::optional<int> choice(const std::string& hint, std::string_view first, std::string_view second) {
    if (!hint.empty() && hint != first && hint != second) {
        throw bad_input(fmt::format("'{}' is neither {} nor {}", printable(hint), first, second));
    }
    return hint.empty() ? std::nullopt : std::optional(hint == first ? 0 : 1);
}

// "26-03-01 02:31" as "2026-03-01 02:31". Nothing unless it begins with three numbers of two digits.
std::optional<std::string> with_year_first(const std::string& cell) {
    const auto shape = cell.substr(0, 9);
    const auto is_digit = [&](std::size_t at) { return at < shape.size() && shape[at] >= '0' && shape[at] <= '9'; };
    const bool fits = std::ranges::all_of(std::array{0, 1, 3, 4, 6, 7}, is_digit) && !is_digit(8) &&
                      shape[2] == shape[5] && std::string_view("-/.").find(shape[2]) != std::string_view::npos;
    return fits ? std::optional("20" + cell) : std::nullopt;
}

// With dashes the year often comes first. With other marks it is in doubt only if that gives a more recent past.
bool may_have_year_first(std::string_view cell, const DateReadings& year_last, const DateReadings& year_first) {
    const auto other = std::max(year_last.day_first, year_last.month_first);
    return year_first && year_first.day_first != other && year_first.day_first <= wall_seconds() + kDay &&
           (cell[2] == '-' || year_first.day_first > other);
}

class SeriesReader {
public:
    SeriesReader(std::string_view text, const CsvHints& hints)
        : hints_(hints), layout_(find_layout(text, hints)), columns_(layout_.values.size()) {
        std::optional<Error> no_time;
        std::size_t footer_line = 0;
        for (CsvRows row(text, layout_.separator); row.next();) {
            if (row.has_open_quote()) {
                throw at_line(row.line(), "a quote is never closed at the end of its cell",
                              "quote the whole cell, and write a quote inside it twice");
            }
            if (row.cells().size() > CsvRows::kMaxCells) {
                throw at_line(row.line(), fmt::format("the row has more than {} columns", CsvRows::kMaxCells),
                              "split the file");
            }
            if (row.line() < layout_.first_line || row.cells() == layout_.header) {
                continue;
            }
            if (add_time(row)) {
                if (no_time) {
                    throw Error(*no_time);
                }
                add_values(row);
            } else if (const auto cell = layout_.time_text(row); !no_time) {
                no_time = at_line(row.line(), fmt::format("'{}' is not a time", shown(cell)),
                                  "write 2026-12-25 09:14:00, perhaps with Z or an offset, or Unix seconds");
                // A total or a remark may end the file, and units may follow the header. A broken time may not.
                if (!cell.empty() && cell.front() >= '0' && cell.front() <= '9' &&
                    cell.find(':') != std::string::npos) {
                    throw Error(*no_time);
                }
                footer_line = row.line();
                if (lines_.empty()) {
                    warn(row.line(), "skipped, since it has no time");
                    no_time.reset();
                }
            }
        }
        if (lines_.empty()) {
            throw at_line(layout_.first_line, fmt::format("'{}' holds no times", layout_.name_of(layout_.time)),
                          "write them as 2026-12-25 09:14:00 or as Unix seconds");
        }
        if (no_time) {
            warn(footer_line, "skipped with all that follows, since it has no time");
        }
    }

    SeriesFile finish() && {
        const auto times = decide_times();
        std::size_t repeats = 0;
        for (std::size_t row = 1; row < times.size(); ++row) {
            repeats += times[row] == times[row - 1] && label_of_row_[row] != label_of_row_[row - 1] ? 1 : 0;
        }
        // Labels name series if they share times, or if each is more than a remark on a few rows.
        constexpr std::size_t kLeastRowsOfSeries = 20;
        std::vector<std::size_t> sizes(labels_.size());
        for (const auto label : label_of_row_) {
            ++sizes[label];
        }
        const bool by_label = repeats * 4 > times.size() ||
                              (sizes.size() > 1 && *std::min_element(sizes.begin(), sizes.end()) >= kLeastRowsOfSeries);
        if (by_label && labels_.size() * columns_.size() > kMaxSeries) {
            throw bad_input(fmt::format("the file has more than {} series", kMaxSeries), "choose one with --value");
        }
        std::vector<std::vector<std::size_t>> rows_of(by_label ? labels_.size() : 1);
        for (std::size_t row = 0; row < times.size(); ++row) {
            rows_of[by_label ? label_of_row_[row] : 0].push_back(row);
        }
        put_in_order(rows_of, times);

        for (std::size_t i = 0; i < columns_.size(); ++i) {
            const auto name = layout_.name_of(layout_.values[i]);
            const auto values = decide_numbers(std::move(columns_[i].readings));
            for (const auto& [label, group] : by_label ? labels_ : decltype(labels_){{"", 0}}) {
                auto& series = file_.series.emplace_back(Series{by_label ? fmt::format("{}: {}", label, name) : name});
                for (const auto row : rows_of[group]) {
                    if (!std::isnan(values[row])) {
                        series.points.push_back({times[row], values[row]});
                    }
                }
            }
            const auto is_missing = [](double value) { return std::isnan(value); };
            if (const auto missing = std::count_if(values.begin(), values.end(), is_missing); missing > 0) {
                warn(lines_[std::find_if(values.begin(), values.end(), is_missing) - values.begin()],
                     fmt::format("'{}' has no value; {} such rows are left out", name, missing));
            }
        }
        return std::move(file_);
    }

private:
    struct ValueColumn {
        TwoReadings readings;
        std::optional<std::string> unit;
    };

    void warn(std::size_t line, std::string_view problem) {
        if (file_.warnings.size() < 20) {
            file_.warnings.push_back(fmt::format("line {}: {}", line, problem));
        }
    }

    bool add_time(const CsvRows& row) {
        const auto cell = layout_.time_text(row);
        if (!layout_.time_is_number) {
            const auto year_first = with_year_first(cell);
            const auto date = read_date(hints_.dates == "ymd" ? year_first.value_or(cell) : cell);
            if (date && !date.has_date) {
                throw at_line(row.line(), fmt::format("'{}' has no date", shown(cell)), "write 2026-12-25 09:14:00");
            }
            if (lines_.empty() && hints_.dates.empty() && year_first &&
                may_have_year_first(cell, date, read_date(*year_first))) {
                throw at_line(row.line(), fmt::format("'{}' may have the year or the day first", shown(cell)),
                              "say --dates ymd, dmy or mdy");
            }
            if (date) {
                times_.add(date.day_first, date.month_first, row.line(), cell);
            }
            return static_cast<bool>(date);
        }
        const auto number = read_number(cell);
        if (!number || !number.unit.empty()) {
            return false;
        }
        times_.add(number.decimal_point, number.decimal_comma, row.line(), cell);
        return true;
    }

    void add_values(const CsvRows& row) {
        if (!layout_.header.empty() && row.cells().size() > layout_.header.size() &&
            read_number(row.cell(layout_.header.size()))) {
            throw at_line(row.line(),
                          fmt::format("{} cells stand under {} headings", row.cells().size(), layout_.header.size()),
                          "quote numbers that hold a comma, or separate cells with semicolons");
        }
        lines_.push_back(row.line());
        for (std::size_t i = 0; i < columns_.size(); ++i) {
            const auto cell = row.cell(layout_.values[i]);
            auto number = read_number(cell);
            if (!number && !means_no_value(cell)) {
                throw at_line(row.line(), fmt::format("'{}' is not a number", shown(cell)));
            }
            // Zero is zero in any unit.
            if (auto& unit = columns_[i].unit; number && number.decimal_point != 0) {
                unit = unit.value_or(number.unit);
                const auto ratio = unit_ratio(number.unit, *unit);
                if (!ratio) {
                    throw at_line(row.line(), fmt::format("'{}' has another unit than the rows above", shown(cell)),
                                  "export plain numbers");
                }
                for (auto* reading : {&number.decimal_point, &number.decimal_comma}) {
                    *reading = *reading ? std::optional(**reading * *ratio) : std::nullopt;
                }
            }
            columns_[i].readings.add(number.decimal_point, number.decimal_comma, row.line(), cell);
        }
        std::string label;
        for (const auto column : layout_.labels) {
            label.append(label.empty() ? "" : " ").append(printable(row.cell(column)));
        }
        label_of_row_.push_back(labels_.try_emplace(label, labels_.size()).first->second);
    }

    // Where commas separate cells, a point is a decimal point. Elsewhere only the numbers themselves can tell.
    std::vector<double> decide_numbers(TwoReadings readings) const {
        return std::move(readings).decide(
            choice(hints_.decimal, "point", "comma"), layout_.separator == ',' ? std::optional(0) : std::nullopt,
            {"a decimal mark or a separator of thousands", "say --decimal point or --decimal comma"});
    }

    std::vector<Seconds> decide_times() {
        const auto figures =
            layout_.time_is_number
                ? decide_numbers(std::move(times_))
                : std::move(times_).decide(hints_.dates == "ymd" ? 0 : choice(hints_.dates, "dmy", "mdy"), std::nullopt,
                                           {"the day or the month first", "say --dates dmy or --dates mdy"});
        const auto all = [&](auto holds) { return std::all_of(figures.begin(), figures.end(), holds); };
        const auto as_date = [](double figure) { return read_date(fmt::format("{}", figure)).day_first; };
        const bool are_dates =
            layout_.time_is_number && all([&](double figure) { return as_date(figure).has_value(); });
        const bool are_days = layout_.time_is_number && all([](double f) { return f > 30'000 && f < 60'000; }) &&
                              (!all([](double figure) { return figure == std::floor(figure); }) ||
                               lowercase(layout_.name_of(layout_.time)).starts_with("date"));
        if (are_days) {
            warn(lines_.front(), "the times are taken as a spreadsheet's days since 1899-12-30");
        }
        std::vector<Seconds> times;
        times.reserve(figures.size());
        for (double figure : figures) {
            if (are_dates) {
                figure = static_cast<double>(*as_date(figure));
            } else if (are_days) {
                figure = std::round((figure - 25'569) * kDay);
            }
            // Milliseconds, microseconds or nanoseconds.
            for (int step = 0; layout_.time_is_number && !are_dates && step < 3 && figure >= 1e11; ++step) {
                figure /= 1000;
            }
            if (!(figure >= 0 && figure <= kLastTime)) {
                throw at_line(lines_[times.size()], "the time is not between the years 1970 and 9999");
            }
            times.push_back(static_cast<Seconds>(figure));
        }
        if (constexpr Seconds kYear1973 = 100'000'000; std::ranges::max(times) < kYear1973) {
            warn(lines_.front(), "the times are no dates, so they are shown as seconds since 1970");
        }
        return times;
    }

    void put_in_order(std::vector<std::vector<std::size_t>>& groups, const std::vector<Seconds>& times) {
        const bool newest_first =
            times.size() > 2 && times.front() > times.back() && std::is_sorted(times.rbegin(), times.rend());
        if (newest_first) {
            warn(lines_.front(), "the newest row comes first, so the file is read from its end");
        }
        std::size_t out_of_order = 0;
        std::size_t first = SIZE_MAX;
        for (auto& rows : groups) {
            if (newest_first) {
                std::reverse(rows.begin(), rows.end());
            }
            for (std::size_t i = 1; i < rows.size(); ++i) {
                if (times[rows[i]] <= times[rows[i - 1]]) {
                    ++out_of_order;
                    first = std::min(first, lines_[rows[i]]);
                }
            }
        }
        if (out_of_order > 0) {
            warn(first, fmt::format("the time repeats or goes backward ({} in all); rows are taken in the file's order",
                                    out_of_order));
        }
    }

    const CsvHints& hints_;
    CsvLayout layout_;
    TwoReadings times_;
    std::vector<ValueColumn> columns_;
    std::vector<std::size_t> lines_;
    std::map<std::string, std::size_t> labels_;
    std::vector<std::size_t> label_of_row_;
    SeriesFile file_;
};

}  // namespace

SeriesFile read_series_csv(std::string bytes, const CsvHints& hints) {
    const auto text = decoded_text(std::move(bytes));
    return looks_like_samples(text) ? read_samples(text) : SeriesReader(text, hints).finish();
}

}  // namespace inquest
