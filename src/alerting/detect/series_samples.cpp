#include "alerting/detect/series_samples.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "format/prometheus/line.h"

namespace inquest {
namespace {

constexpr double kEarliestTime = 1e8;
constexpr double kLatestTime = 1e11;
constexpr std::string_view kNameLabel = "__name__=\"";

// A dump has the name among the labels. OpenMetrics counts time in seconds, and the others in milliseconds.
Sample sample_in(std::string line) {
    if (const auto at = line.find(kNameLabel); line.starts_with('{') && at != std::string::npos) {
        const auto name_at = at + kNameLabel.size();
        const auto end = std::min(line.find('"', name_at), line.size());
        line = line.substr(name_at, end - name_at) + line.substr(0, at) +
               line.substr(std::min(line.find_first_not_of(", ", end + 1), line.size()));
    }
    try {
        auto sample = parse_sample(line, ExpositionFormat::text);
        if (sample.unix_seconds && *sample.unix_seconds < kEarliestTime) {
            sample.unix_seconds = std::round(*sample.unix_seconds * 1000);
        }
        return sample;
    } catch (const Error&) {
        return parse_sample(line, ExpositionFormat::open_metrics);
    }
}

std::string name_of(const Sample& sample) {
    std::vector<std::string> labels;
    std::ranges::transform(sample.labels, std::back_inserter(labels),
                           [](const auto& label) { return fmt::format("{}=\"{}\"", label.first, label.second); });
    return printable(labels.empty() ? sample.name : fmt::format("{}{{{}}}", sample.name, join(labels, ",")));
}

// A counter that falls has been reset.
std::vector<Series::Point> rates_of(const std::vector<Series::Point>& totals) {
    std::vector<Series::Point> rates;
    for (std::size_t i = 1; i < totals.size(); ++i) {
        if (const auto [time, total] = totals[i]; time > totals[i - 1].time && total >= totals[i - 1].value) {
            rates.push_back({time, (total - totals[i - 1].value) / static_cast<double>(time - totals[i - 1].time)});
        }
    }
    return rates;
}

}  // namespace

bool looks_like_samples(std::string_view text) {
    constexpr std::size_t kHeadBytes = 100'000;
    for (auto line : split(text.substr(0, kHeadBytes), '\n')) {
        if (line = trim(line); line.starts_with("# TYPE ") || line.starts_with("# HELP ")) {
            return true;
        }
        if (!line.empty() && !line.starts_with('#')) {
            try {
                const auto sample = sample_in(std::string(line));
                return !sample.labels.empty() ||
                       (sample.unix_seconds >= kEarliestTime && sample.unix_seconds < kLatestTime);
            } catch (const Error&) {
                return false;
            }
        }
    }
    return false;
}

SeriesFile read_samples(std::string_view text) {
    struct Read {
        std::vector<Series::Point> points;
        bool is_counter = false;
        bool may_be_counter = false;
    };
    std::map<std::string, Read> all;
    std::map<std::string, std::string, std::less<>> types;
    std::size_t number = 0;
    for (auto line : split(text, '\n')) {
        ++number;
        line = trim(line);
        try {
            if (const auto words = line.starts_with("# TYPE ") ? split(line, ' ') : std::vector<std::string_view>{};
                words.size() == 4) {
                types[std::string(words[2])] = words[3];
            }
            if (line.empty() || line.starts_with('#')) {
                continue;
            }
            const auto sample = sample_in(std::string(line));
            if (!(sample.unix_seconds >= 0 && sample.unix_seconds < kLatestTime)) {
                throw bad_input("the sample has no time, so this is one scrape and no series",
                                "export a range, such as with `promtool tsdb dump`");
            }
            auto& read = all[name_of(sample)];
            const auto type = types.find(sample.name);
            const auto has_suffix = [&](const char* suffix) { return sample.name.ends_with(suffix); };
            read.is_counter = type != types.end() ? type->second == "counter" : has_suffix("_total");
            read.may_be_counter =
                type == types.end() && std::ranges::any_of(std::array{"_count", "_sum", "_bucket"}, has_suffix);
            if (constexpr long double kLargest = 1e30; std::abs(sample.value) < kLargest) {
                read.points.push_back(
                    {static_cast<Seconds>(sample.unix_seconds.value_or(0)), static_cast<double>(sample.value)});
            }
            if (all.size() > kMaxSeries) {
                throw bad_input(fmt::format("the file has more than {} series", kMaxSeries), "export fewer");
            }
        } catch (const Error& error) {
            throw bad_input(fmt::format("line {}: {}", number, error.what()), error.advice());
        }
    }
    if (all.empty()) {
        throw bad_input(fmt::format("line {}: the file has no samples", number));
    }
    SeriesFile file;
    for (auto& [name, read] : all) {
        std::ranges::stable_sort(read.points, {}, &Series::Point::time);
        // A gauge's name may end as a counter's does, but it falls often or seldom moves.
        auto rates = rates_of(read.points);
        const bool moves = 4 * std::ranges::count_if(rates, [](const Series::Point& rate) { return rate.value > 0; }) >
                           std::ssize(rates);
        const bool counts =
            (read.is_counter || (read.may_be_counter && moves)) && 10 * (rates.size() + 1) >= 9 * read.points.size();
        file.series.push_back(counts ? Series{fmt::format("rate({})", name), std::move(rates)}
                                     : Series{name, std::move(read.points)});
    }
    return file;
}

}  // namespace inquest
