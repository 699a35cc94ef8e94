#include "exposition/page.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include <fmt/core.h>

#include "base/bytes.h"
#include "base/text.h"
#include "exposition/family_rules.h"
#include "exposition/line.h"

namespace inquest {
namespace {

constexpr std::string_view kLastLine = "# EOF";

// Bounds the memory of a page of very short lines.
constexpr std::size_t kMaxLines = 200'000;

Family::Type parse_type(std::string_view text, PageFormat format) {
    using enum Family::Type;
    static const std::map<std::string_view, Family::Type> types{
        {"counter", counter}, {"gauge", gauge}, {"histogram", histogram}, {"summary", summary},
        {"unknown", unknown}, {"info", info},   {"stateset", state_set},  {"gaugehistogram", gauge_histogram},
    };
    const auto found = types.find(format == PageFormat::text && text == "untyped" ? "unknown" : text);
    if (found == types.end()) {
        throw bad_input(fmt::format("'{}' is not a type of metric", printable(text.substr(0, 30))));
    }
    return found->second;
}

class PageBuilder {
public:
    explicit PageBuilder(PageFormat format) : format_(format) {}

    void add_line(std::string_view line, std::size_t number) {
        line_ = number;
        if (!line.starts_with('#')) {
            add(parse_sample(line, format_));
        } else if (const auto metadata = parse_metadata(line, format_)) {
            add(*metadata);
        }
    }

    Page finish() && {
        for (auto& family : page_.families) {
            if (family.problem.empty()) {
                family.problem = broken_rule(family, format_);
            }
        }
        return std::move(page_);
    }

private:
    bool strict() const { return format_ == PageFormat::open_metrics; }

    void blame(Family& family, std::string_view rule) const {
        if (family.problem.empty()) {
            family.problem = fmt::format("line {}: {}", line_, rule);
        }
    }

    // The text format lets a later family take a name over: client libraries declare NAME_created apart.
    void claim(const std::string& name, bool for_samples) {
        const auto own = page_.families.size() - 1;
        auto& claim = claims_.try_emplace(name, Claim{own}).first->second;
        if (claim.family != own && strict()) {
            blame(page_.families[claim.family], "two families use one name");
            blame(page_.families.back(), "two families use one name");
        }
        claim = {own, for_samples};
    }

    Family& begin_family(std::string_view name) {
        keywords_.clear();
        has_unit_ = false;
        auto& family = page_.families.emplace_back(Family{.name = std::string(name)});
        claim(family.name, true);
        return family;
    }

    void add(const Metadata& metadata) {
        const bool known = !page_.families.empty() && page_.families.back().name == metadata.name;
        auto& family = known ? page_.families.back() : begin_family(metadata.name);
        const auto type = metadata.keyword == "TYPE" ? parse_type(metadata.text, format_) : family.type;
        if (strict() && (!keywords_.insert(metadata.keyword).second || !family.samples.empty())) {
            blame(family, "TYPE, HELP and UNIT stand once each, before the samples");
            return;
        }
        if (metadata.keyword == "TYPE" && family.samples.empty()) {
            family.type = type;
            claim(family.name, false);
            for (const auto suffix : sample_suffixes(type, format_)) {
                claim(family.name + std::string(suffix), true);
            }
        } else if (metadata.keyword == "UNIT" && !metadata.text.empty()) {
            has_unit_ = true;
            if (!family.name.ends_with("_" + std::string(metadata.text))) {
                blame(family, "a family's name must end in its unit");
            }
        }
        if (has_unit_ && (family.type == Family::Type::info || family.type == Family::Type::state_set)) {
            blame(family, "this type has no unit");
        }
    }

    void add(Sample sample) {
        sample.line = line_;
        const auto found = claims_.find(sample.name);
        const bool belongs = found != claims_.end() && found->second.for_samples &&
                             (!strict() || found->second.family + 1 == page_.families.size());
        auto& family = belongs ? page_.families[found->second.family] : begin_family(sample.name);
        family.samples.push_back(std::move(sample));
    }

    struct Claim {
        std::size_t family;
        bool for_samples = false;
    };

    PageFormat format_;
    Page page_;
    std::unordered_map<std::string, Claim> claims_;
    std::set<std::string_view> keywords_;
    bool has_unit_ = false;
    std::size_t line_ = 0;
};

}  // namespace

std::string_view Sample::label(std::string_view wanted) const {
    const auto found = std::find_if(labels.begin(), labels.end(), [&](const auto& one) { return one.first == wanted; });
    return found == labels.end() ? std::string_view() : found->second;
}

std::string Sample::series(std::string_view except) const {
    std::string text(1, '\0');
    for (const auto& [label_name, label_value] : labels) {
        if (label_name != except && !label_value.empty()) {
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
                if (added) {
                    found.push_back(&sample);
                } else if (sample.unix_seconds) {
                    found[place->second] = &sample;
                } else {
                    throw bad_input(fmt::format("line {}: a series is given twice", sample.line));
                }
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
    for (std::size_t number = 1; !text.empty(); ++number) {
        const auto whole = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(whole.size() + 1, text.size()));
        try {
            if (number > kMaxLines) {
                throw bad_input(fmt::format("a page may have {} lines", kMaxLines));
            }
            if (strict && whole == kLastLine) {
                if (!text.empty()) {
                    throw bad_input("text follows # EOF");
                }
                return std::move(builder).finish();
            }
            if (const auto line = strict ? whole : trim(whole); strict || !line.empty()) {
                builder.add_line(line, number);
            }
        } catch (const Error& error) {
            throw bad_input(fmt::format("line {}: {}", number, error.what()));
        }
    }
    if (strict) {
        throw bad_input("the page does not end in # EOF, so it may be cut short");
    }
    return std::move(builder).finish();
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
