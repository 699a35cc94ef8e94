#include "format/prometheus/exposition.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include <fmt/core.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "format/prometheus/line.h"

namespace inquest {
namespace {

constexpr std::string_view kLastLine = "# EOF";

// Bounds the memory of an answer with very short lines.
constexpr std::size_t kMaxLines = 200'000;

// What may follow a family's name in the names of its samples.
std::vector<std::string_view> sample_suffixes(std::string_view type, bool strict) {
    static const std::map<std::string_view, std::string_view> by_type{
        {"counter", "_total,_created"},
        {"histogram", "_bucket,_count,_sum,_created"},
        {"gauge", ""},
        {"gaugehistogram", "_bucket,_gcount,_gsum"},
        {"unknown", ""},
        {"summary", ",_count,_sum,_created"},
        {"stateset", ""},
        {"info", "_info"},
    };
    const auto found = by_type.find(!strict && type == "untyped" ? "unknown" : type);
    if (found == by_type.end()) {
        throw bad_input(fmt::format("'{}' is not a type of metric", printable(type.substr(0, 30))));
    }
    return split(!strict && type == "counter" ? ",_total" : found->second, ',');
}

// Sorts samples into families, and checks the rules that bear on counters and gauges.
class ExpositionBuilder {
public:
    explicit ExpositionBuilder(ExpositionFormat format) : strict_(format == ExpositionFormat::open_metrics) {}

    void add(const Metadata& metadata) {
        const bool known = !page.families.empty() && page.families.back().name == metadata.name;
        auto& family = known ? page.families.back() : begin_family(metadata.name);
        if (strict_ && (!keywords_.insert(metadata.keyword).second || !family.samples.empty())) {
            blame(family, "TYPE, HELP and UNIT stand once each, before the samples");
        }
        const auto suffixes = sample_suffixes(metadata.keyword == "TYPE" ? metadata.text : "unknown", strict_);
        if (metadata.keyword == "TYPE" && family.samples.empty()) {
            family.type = metadata.text;
            claim(family.name, false);
            for (const auto suffix : suffixes) {
                claim(family.name + std::string(suffix), true);
            }
        } else if (metadata.keyword == "UNIT" && !metadata.text.empty() &&
                   !family.name.ends_with("_" + std::string(metadata.text))) {
            blame(family, "a family's name must end in its unit");
        }
    }

    void add(Sample sample) {
        const auto found = claims_.find(sample.name);
        const bool belongs = found != claims_.end() && found->second.for_samples &&
                             (!strict_ || found->second.family + 1 == page.families.size());
        auto& family = belongs ? page.families[found->second.family] : begin_family(sample.name);
        const auto series = sample.series();
        const auto time = sample.unix_seconds;
        if (family.type == "counter" && !(sample.value >= 0) && sample.name != family.name + "_created") {
            blame(family, "a count is negative or not a number");
        }
        auto*& earlier = latest_[sample.name + series];
        if (earlier != nullptr && !(earlier->unix_seconds && time >= earlier->unix_seconds)) {
            blame(family, "a series is given twice, without rising timestamps");
        }
        const bool is_read = family.type == "counter" || family.type == "gauge" || family.type == "unknown";
        if (strict_ && is_read && !metrics_.insert(series).second) {
            const auto& last = family.samples.back();
            if (last.series() != series || time < last.unix_seconds || (time && !last.unix_seconds)) {
                blame(family, "the samples of one metric must stand together, with rising timestamps");
            }
        }
        sample.line = line;
        if (auto* const before = std::exchange(earlier, &family.samples.emplace_back(std::move(sample)))) {
            before->superseded = true;
        }
    }

    Exposition page;
    std::size_t line = 0;

private:
    struct Claim {
        std::size_t family;
        bool for_samples = false;
    };

    void blame(Family& family, std::string_view rule) const {
        if (family.problem.empty()) {
            family.problem = fmt::format("line {}: {}", line, rule);
        }
    }

    // The text format lets a later family take a name over: client libraries declare NAME_created apart.
    void claim(const std::string& name, bool for_samples) {
        const auto own = page.families.size() - 1;
        auto& claim = claims_.try_emplace(name, Claim{own}).first->second;
        if (claim.family != own && strict_) {
            blame(page.families[claim.family], "two families use one name");
            blame(page.families.back(), "two families use one name");
        }
        claim = {own, for_samples};
    }

    Family& begin_family(std::string_view name) {
        keywords_.clear();
        metrics_.clear();
        claim(page.families.emplace_back(Family{.name = std::string(name)}).name, true);
        return page.families.back();
    }

    bool strict_;
    std::unordered_map<std::string, Claim> claims_;
    std::unordered_map<std::string, Sample*> latest_;  // By name and labels.
    std::set<std::string_view> keywords_;              // Of the last family.
    std::set<std::string> metrics_;                    // The label sets of the last family.
};

// Or a growing list of families would copy the samples that `latest_` points to.
static_assert(std::is_nothrow_move_constructible_v<Family>);

}  // namespace

std::string_view Sample::label(std::string_view wanted) const {
    const auto found = std::find_if(labels.begin(), labels.end(), [&](const auto& one) { return one.first == wanted; });
    return found == labels.end() ? std::string_view() : found->second;
}

std::string Sample::series() const {
    std::string text(1, '\0');
    for (const auto& [label_name, label_value] : labels) {
        if (!label_value.empty()) {
            put_text(text, label_name);
            put_text(text, label_value);
        }
    }
    return text;
}

std::vector<const Sample*> Exposition::latest(std::string_view name) const {
    std::vector<const Sample*> found;
    for (const auto& family : families) {
        for (const auto& sample : family.samples) {
            if (sample.name == name && !sample.superseded) {
                found.push_back(family.problem.empty() ? &sample : throw bad_input(family.problem));
            }
        }
    }
    return found.empty() && !name.ends_with("_total") ? latest(std::string(name) + "_total") : found;
}

bool Exposition::knows(std::string_view name) const {
    return std::any_of(families.begin(), families.end(), [&](const Family& family) {
        return family.name == name || family.name + "_total" == name || family.name == std::string(name) + "_total";
    });
}

std::vector<std::string> Exposition::sample_names() const {
    std::set<std::string> names;
    for (const auto& family : families) {
        for (const auto& sample : family.samples) {
            names.insert(sample.name);
        }
    }
    return {names.begin(), names.end()};
}

Exposition parse_exposition(std::string_view text, ExpositionFormat format) {
    const bool strict = format == ExpositionFormat::open_metrics;
    ExpositionBuilder builder(format);
    text = strict ? text : without_bom(text);
    while (!text.empty()) {
        const auto whole = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(whole.size() + 1, text.size()));
        const auto line = strict ? whole : trim(whole);
        try {
            if (++builder.line > kMaxLines) {
                throw bad_input(fmt::format("a metrics endpoint may serve {} lines", kMaxLines));
            }
            if (strict && line == kLastLine) {
                return text.empty() ? std::move(builder.page) : throw bad_input("text follows # EOF");
            }
            if (line.starts_with('#')) {
                if (const auto metadata = parse_metadata(line, format)) {
                    builder.add(*metadata);
                }
            } else if (strict || !line.empty()) {
                builder.add(parse_sample(line, format));
            }
        } catch (const Error& error) {
            throw bad_input(fmt::format("line {}: {}", builder.line, error.what()));
        }
    }
    return strict ? throw bad_input("the metrics do not end in # EOF, so they may be cut short")
                  : std::move(builder.page);
}

Exposition parse_exposition(std::string_view text, std::string_view content_type) {
    if (lowercase(content_type).starts_with("application/openmetrics-text")) {
        return parse_exposition(text, ExpositionFormat::open_metrics);
    }
    try {
        return parse_exposition(text, ExpositionFormat::text);
    } catch (const Error&) {
        if (!trim(text).ends_with(kLastLine)) {
            throw;
        }
    }
    return parse_exposition(text, ExpositionFormat::open_metrics);
}

}  // namespace inquest
