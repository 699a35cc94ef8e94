#include "exposition/family_rules.h"

#include <cmath>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include <fmt/core.h>

#include "exposition/line.h"

namespace inquest {
namespace {

using Type = Family::Type;

std::string_view suffix_of(const Family& family, const Sample& sample) {
    return std::string_view(sample.name).substr(family.name.size());
}

bool is_histogram(const Family& family) {
    return family.type == Type::histogram || family.type == Type::gauge_histogram;
}

std::string on_line(const Sample& sample, std::string_view rule) {
    return rule.empty() ? std::string() : fmt::format("line {}: {}", sample.line, rule);
}

std::string_view broken_value_rule(const Family& family, const Sample& sample) {
    const auto suffix = suffix_of(family, sample);
    const bool counts = family.type == Type::counter ? suffix != "_created"
                                                     : suffix == "_bucket" || suffix == "_count" || suffix == "_gcount";
    return counts && !(sample.value >= 0) ? "a count is negative or not a number" : "";
}

std::string_view broken_open_metrics_rule(const Family& family, const Sample& sample) {
    const auto suffix = suffix_of(family, sample);
    if (sample.has_exemplar && suffix != "_total" && suffix != "_bucket") {
        return "only counters and buckets have exemplars";
    }
    if ((suffix == "_sum" && !(sample.value >= 0)) || (suffix == "_gsum" && std::isnan(sample.value))) {
        return "a sum is negative or not a number";
    }
    if (family.type == Type::info && sample.value != 1) {
        return "an info sample's value must be 1";
    }
    if (family.type == Type::state_set &&
        (sample.label(family.name).empty() || (sample.value != 0 && sample.value != 1))) {
        return "a state needs a label of its family's name, and the value 0 or 1";
    }
    if (family.type == Type::summary && suffix.empty()) {
        const auto quantile = parse_sample_value(sample.label("quantile")).value_or(-1);
        if (!(quantile >= 0 && quantile <= 1) || sample.value < 0) {
            return "a quantile needs a label from 0 to 1, and a value that is not negative";
        }
    }
    return "";
}

// The samples of one histogram at one time.
std::string broken_histogram_rule(const Family& family, std::span<const Sample> point) {
    const Sample* bucket = nullptr;
    const Sample* count = nullptr;
    const Sample* sum = nullptr;
    long double bound = 0;
    bool negative_bounds = false;
    for (const auto& sample : point) {
        if (const auto suffix = suffix_of(family, sample); suffix.ends_with("count")) {
            count = &sample;
        } else if (suffix.ends_with("sum")) {
            sum = &sample;
        } else if (suffix == "_bucket") {
            const auto next = parse_sample_value(sample.label("le"));
            if (!next || std::isnan(*next) || (bucket != nullptr && (*next <= bound || sample.value < bucket->value))) {
                return on_line(sample, "buckets need rising 'le' labels, and counts that do not fall");
            }
            bucket = &sample;
            bound = *next;
            negative_bounds = negative_bounds || bound < 0;
        }
    }
    if (bucket == nullptr || bucket->label("le") != "+Inf") {
        return on_line(point.back(), "a histogram's last bucket must be +Inf");
    }
    if ((count == nullptr) != (sum == nullptr) || (count != nullptr && count->value != bucket->value)) {
        return on_line(point.back(), "a histogram's count must come with a sum, and equal its last bucket");
    }
    if (sum != nullptr && (family.type == Type::histogram ? negative_bounds : sum->value < 0 && !negative_bounds)) {
        return on_line(*sum, "the sum does not fit the signs of the buckets");
    }
    return {};
}

// OpenMetrics keeps the samples of one metric together, in the order of their times.
std::string broken_grouping_rule(const Family& family) {
    const std::string_view part_label = is_histogram(family)             ? std::string_view("le")
                                        : family.type == Type::summary   ? std::string_view("quantile")
                                        : family.type == Type::state_set ? std::string_view(family.name)
                                                                         : std::string_view();
    const std::span samples(family.samples);
    std::unordered_set<std::string> finished;
    for (std::size_t first = 0, end = 0; first < samples.size(); first = end) {
        const auto metric = samples[first].series(part_label);
        const auto time = samples[first].unix_seconds;
        while (end < samples.size() && samples[end].unix_seconds == time && samples[end].series(part_label) == metric) {
            ++end;
        }
        if (finished.contains(metric)) {
            return on_line(samples[first], "the samples of one metric must stand together");
        }
        if (end == samples.size() || samples[end].series(part_label) != metric) {
            finished.insert(metric);
        } else if (!time || !samples[end].unix_seconds || samples[end].unix_seconds < time) {
            return on_line(samples[end], "the samples of one metric need rising timestamps");
        }
        if (is_histogram(family)) {
            if (auto broken = broken_histogram_rule(family, samples.subspan(first, end - first)); !broken.empty()) {
                return broken;
            }
        }
    }
    return {};
}

}  // namespace

std::span<const std::string_view> sample_suffixes(Type type, PageFormat format) {
    using Suffixes = std::vector<std::string_view>;
    static const Suffixes none{""};
    static const Suffixes text_counter{"", "_total"};
    static const std::map<Type, Suffixes> by_type{
        {Type::counter, {"_total", "_created"}},
        {Type::histogram, {"_bucket", "_count", "_sum", "_created"}},
        {Type::gauge_histogram, {"_bucket", "_gcount", "_gsum"}},
        {Type::summary, {"", "_count", "_sum", "_created"}},
        {Type::info, {"_info"}},
    };
    if (format == PageFormat::text && type == Type::counter) {
        return text_counter;
    }
    const auto found = by_type.find(type);
    return found == by_type.end() ? none : found->second;
}

std::string broken_rule(const Family& family, PageFormat format) {
    std::unordered_map<std::string, const Sample*> seen;
    for (const auto& sample : family.samples) {
        auto rule = broken_value_rule(family, sample);
        if (rule.empty() && format == PageFormat::open_metrics) {
            rule = broken_open_metrics_rule(family, sample);
        }
        const Sample* earlier = std::exchange(seen[sample.name + sample.series()], &sample);
        if (rule.empty() && earlier != nullptr &&
            (!earlier->unix_seconds || !sample.unix_seconds || sample.unix_seconds < earlier->unix_seconds)) {
            rule = "a series is given twice, without rising timestamps";
        }
        if (!rule.empty()) {
            return on_line(sample, rule);
        }
    }
    return format == PageFormat::open_metrics ? broken_grouping_rule(family) : std::string();
}

}  // namespace inquest
