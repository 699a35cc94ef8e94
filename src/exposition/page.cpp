#include "exposition/page.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include <fmt/core.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "exposition/line.h"

namespace inquest {
namespace {

constexpr std::string_view kLastLine = "# EOF";

// Bounds the memory of an answer with very short lines.
constexpr std::size_t kMaxLines = 200'000;

// What may follow a family's name in the names of its samples.
std::vector<std::string_view> sample_suffixes(std::string_view type, bool strict) {
    static const std::map<std::string_view, std::string_view> by_type{{"counter", "_total,_created"},
                                                                      {"gauge", ""},
                                                                      {"unknown", ""},
                                                                      {"stateset", ""},
                                                                      {"info", "_info"},
                                                                      {"histogram", "_bucket,_count,_sum,_created"},
                                                                      {"gaugehistogram", "_bucket,_gcount,_gsum"},
                                                                      {"summary", ",_count,_sum,_created"}};
    const auto found = by_type.find(!strict && type == "untyped" ? "unknown" : type);
    if (found == by_type.end()) {
        throw bad_input(fmt::format("'{}' is not a type of metric", printable(type.substr(0, 30))));
    }
    return split(!strict && type == "counter" ? ",_total" : found->second, ',');
}

// Sorts samples into families, and checks the rules that bear on counters and gauges.
class PageBuilder {
public:
    explicit PageBuilder(PageFormat format) : strict_(format == PageFormat::open_metrics) {}

    void add(const Metadata& metadata) {
        const bool known = !page.families.empty() && page.families.back().name == metadata.name;
        auto& family = page.families[known ? page.families.size() - 1 : begin_family(metadata.name)];
        if (strict_ && (!keywords_.insert(metadata.keyword).second || !family.samples.empty())) {
            blame(family, "TYPE, HELP and UNIT stand once each, before the samples");
        }
        if (metadata.keyword == "TYPE") {
            if (const auto suffixes = sample_suffixes(metadata.text, strict_); family.samples.empty()) {
                types_.back() = metadata.text;
                claim(family.name, false);
                for (const auto suffix : suffixes) {
                    claim(family.name + std::string(suffix), true);
                }
            }
        } else if (metadata.keyword == "UNIT" && !metadata.text.empty() &&
                   !family.name.ends_with("_" + std::string(metadata.text))) {
            blame(family, "a family's name must end in its unit");
        }
    }

    void add(Sample sample) {
        sample.line = line;
        const auto found = claims_.find(sample.name);
        const bool belongs = found != claims_.end() && found->second.for_samples &&
                             (!strict_ || found->second.family + 1 == page.families.size());
        const auto index = belongs ? found->second.family : begin_family(sample.name);
        auto& family = page.families[index];
        const auto type = types_[index];
        const auto series = sample.series();
        const auto time = sample.unix_seconds;
        if (type == "counter" && !(sample.value >= 0) && sample.name != family.name + "_created") {
            blame(family, "a count is negative or not a number");
        }
        const auto [seen, is_new] = times_.try_emplace(sample.name + series, time);
        if (const auto earlier = std::exchange(seen->second, time); !is_new && !(earlier && time >= earlier)) {
            blame(family, "a series is given twice, without rising timestamps");
        }
        if (strict_ && (type == "counter" || type == "gauge" || type == "unknown")) {
            if (metrics_.insert(series).second) {
                last_time_ = time;
            } else if (series != family.samples.back().series()) {
                blame(family, "the samples of one metric must stand together");
            } else if (const auto earlier = std::exchange(last_time_, time); time < earlier || (time && !earlier)) {
                blame(family, "the samples of one metric need rising timestamps");
            }
        }
        family.samples.push_back(std::move(sample));
    }

    Page page;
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

    std::size_t begin_family(std::string_view name) {
        keywords_.clear();
        metrics_.clear();
        types_.emplace_back("unknown");
        claim(page.families.emplace_back(Family{.name = std::string(name)}).name, true);
        return page.families.size() - 1;
    }

    bool strict_;
    std::vector<std::string_view> types_;  // Of each family.
    std::unordered_map<std::string, Claim> claims_;
    std::unordered_map<std::string, std::optional<double>> times_;  // The latest of each series.
    std::set<std::string_view> keywords_;                           // Of the last family, as are the two below.
    std::set<std::string> metrics_;
    std::optional<double> last_time_;
};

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

std::vector<const Sample*> Page::latest(std::string_view name) const {
    std::vector<const Sample*> found;
    for (const auto& wanted : {std::string(name), std::string(name) + "_total"}) {
        std::unordered_map<std::string, std::size_t> places;
        for (const auto& family : families) {
            for (const auto& sample : family.samples) {
                if (sample.name != wanted) {
                    continue;
                }
                if (!family.problem.empty()) {
                    throw bad_input(family.problem);
                }
                const auto [place, added] = places.try_emplace(sample.series(), found.size());
                (added ? found.emplace_back() : found[place->second]) = &sample;
            }
        }
        if (!found.empty()) {
            break;
        }
    }
    return found;
}

bool Page::knows(std::string_view name) const {
    return std::any_of(families.begin(), families.end(), [&](const Family& family) {
        return family.name == name || family.name + "_total" == name || family.name == std::string(name) + "_total";
    });
}

std::vector<std::string> Page::sample_names() const {
    std::set<std::string> names;
    for (const auto& family : families) {
        for (const auto& sample : family.samples) {
            names.insert(sample.name);
        }
    }
    return {names.begin(), names.end()};
}

Page parse_page(std::string_view text, PageFormat format) {
    const bool strict = format == PageFormat::open_metrics;
    PageBuilder builder(format);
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

Page parse_page(std::string_view text, std::string_view content_type) {
    if (lowercase(content_type).starts_with("application/openmetrics-text")) {
        return parse_page(text, PageFormat::open_metrics);
    }
    try {
        return parse_page(text, PageFormat::text);
    } catch (const Error&) {
        if (!trim(text).ends_with(kLastLine)) {
            throw;
        }
    }
    return parse_page(text, PageFormat::open_metrics);
}

}  // namespace inquest
