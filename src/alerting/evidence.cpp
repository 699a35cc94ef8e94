#include "alerting/evidence.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace inquest {
namespace {

constexpr std::size_t kMostNamed = 3;

std::string name_list(std::vector<std::string> names) {
    if (names.size() <= kMostNamed) {
        return join(names, ", ");
    }
    const auto more = names.size() - kMostNamed;
    const bool is_cut = names.size() >= Finding::kMaxNames;
    names.resize(kMostNamed);
    return fmt::format("{} and {}{} more", join(names, ", "), is_cut ? "at least " : "", more);
}

}  // namespace

std::string evidence_text(const Evidence& evidence) {
    return evidence.dump(-1, ' ', false, Evidence::error_handler_t::replace);
}

Evidence rounded(double figure) {
    return std::isfinite(figure) ? Evidence(parse_number<double>(fmt::format("{:.4g}", figure)).value_or(figure))
                                 : Evidence();
}

void add_sentence(Finding& finding, std::string_view sentence) {
    auto evidence = Evidence::parse(finding.evidence);
    const auto text = evidence["text"].is_string() ? evidence["text"].get<std::string>() : "";
    if (text.find(sentence) == std::string::npos) {
        evidence["text"] = fmt::format("{} {}", text, sentence);
        finding.evidence = evidence_text(evidence);
    }
}

void add_remark(Finding& finding, Remark remark) {
    finding.remarks.insert(remark);
    add_sentence(finding, sentence_of(remark));
}

void add_list(Finding& finding, const char* name, const std::vector<Evidence>& entries, std::string_view opening,
              std::vector<std::string> phrases) {
    auto evidence = Evidence::parse(finding.evidence);
    if (!evidence[name].is_array()) {
        evidence[name] = Evidence::array();
    }
    std::copy(entries.begin(), entries.end(), std::back_inserter(evidence[name]));
    finding.evidence = evidence_text(evidence);
    if (!phrases.empty()) {
        add_sentence(finding, fmt::format("{}: {}.", opening, name_list(std::move(phrases))));
    }
}

std::string subject_of(const Finding& finding) {
    const auto list = [&](std::initializer_list<const char*> fields) {
        std::vector<std::string> names;
        for (const char* field : fields) {
            if (const auto found = finding.about.find(field); found != finding.about.end()) {
                names.insert(names.end(), found->second.begin(), found->second.end());
            }
        }
        return name_list(std::move(names));
    };
    const auto who = list({"tenant", "service", "user"});
    const auto where = list({"server", "link"});
    if (const auto sla = finding.only("sla"); !sla.empty()) {
        return fmt::format("{}: {}", sla, who);
    }
    if (who.empty() && where.empty()) {
        return list({"host"});
    }
    return who.empty() || where.empty() ? who + where : fmt::format("{} on {}", who, where);
}

}  // namespace inquest
