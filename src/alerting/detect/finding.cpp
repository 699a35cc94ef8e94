#include "alerting/detect/finding.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/identifier.h"
#include "base/text.h"

namespace inquest {
namespace {

constexpr int kFindingFormat = 1;
constexpr std::size_t kMaxNesting = 200;

using FindingJson = nlohmann::ordered_json;

std::string dumped(const FindingJson& json) {
    return json.dump(-1, ' ', false, FindingJson::error_handler_t::replace);
}

Cell text_or_unknown(std::string text) {
    return text.empty() ? Cell{} : Cell(std::move(text));
}

struct RemarkText {
    Remark remark;
    const char* stored_name;
    std::string_view sentence;
};

constexpr std::array kRemarks{
    RemarkText{Remark::became_usual, "became-usual", "It lasted so long that it now counts as usual."},
    RemarkText{Remark::went_out_of_sight, "out-of-sight", "It went out of sight; no recovery was seen."}};

// Release 0.1.0 wrote only the sentences. The member is also absent if there are no remarks, and so no sentences.
std::set<Remark> read_remarks(const FindingJson& json, const std::string& evidence) {
    std::set<Remark> remarks;
    for (const auto& [remark, stored_name, sentence] : kRemarks) {
        if (json.contains("remarks") ? std::count(json["remarks"].begin(), json["remarks"].end(), stored_name) > 0
                                     : evidence.find(sentence) != std::string::npos) {
            remarks.insert(remark);
        }
    }
    return remarks;
}

}  // namespace

std::string_view sentence_of(Remark remark) {
    return kRemarks.at(static_cast<std::size_t>(remark)).sentence;
}

void Finding::concerns(const std::string& field, std::string_view name) {
    if (name.empty()) {
        return;
    }
    auto& names = about[field];
    const auto place = std::lower_bound(names.begin(), names.end(), name);
    if (names.size() < kMaxNames && (place == names.end() || *place != name)) {
        names.emplace(place, name);
    }
}

std::string Finding::only(const std::string& field) const {
    const auto found = about.find(field);
    return found != about.end() && found->second.size() == 1 ? found->second.front() : "";
}

std::string finding_id(std::string_view key, Seconds detected_at) {
    return fmt::format("{:016x}", stable_hash(fmt::format("{}\n{}", detected_at, key)));
}

Record to_record(const Finding& finding) {
    FindingJson json{{"format", kFindingFormat},
                     {"id", finding.id},
                     {"key", finding.key},
                     {"kind", finding.kind},
                     {"severity", finding.severity},
                     {"subject", finding.subject},
                     {"started_at", finding.started_at},
                     {"detected_at", finding.detected_at},
                     {"revision", finding.revision},
                     {"about", finding.about},
                     {"evidence", FindingJson::parse(finding.evidence)},
                     {"witnesses", FindingJson::array()}};
    for (const auto remark : finding.remarks) {
        json["remarks"].push_back(kRemarks.at(static_cast<std::size_t>(remark)).stored_name);
    }
    if (finding.ended_at) {
        json["ended_at"] = *finding.ended_at;
    }
    for (const auto& [name, source] : finding.sources) {
        json["witnesses"].push_back({name, source.last_heard, source.expires_at, source.is_over});
    }
    const Seconds until = finding.ended_at ? std::max(*finding.ended_at, finding.detected_at + 1) : kAllTime.until;
    return {std::string(kFindingRecords), finding.id, {finding.started_at, until}, finding.revision, dumped(json)};
}

std::optional<Finding> parse_finding(std::string_view body) {
    // Copying and writing JSON recurse, and the text may have come over the network.
    bool too_deep = false;
    const auto check_depth = [&](int depth, FindingJson::parse_event_t, FindingJson&) {
        too_deep = too_deep || depth > static_cast<int>(kMaxNesting);
        return !too_deep;
    };
    try {
        const auto json = FindingJson::parse(body, check_depth);
        if (too_deep || json.at("format") != kFindingFormat || !json.at("evidence").is_object()) {
            return std::nullopt;
        }
        const auto time = [](const FindingJson& value) {
            return std::clamp<Seconds>(value.get<Seconds>(), 0, kStillOpen.since - 1);
        };
        Finding finding{.id = json.at("id"),
                        .key = json.at("key"),
                        .kind = json.at("kind"),
                        .severity = json.at("severity"),
                        .subject = json.at("subject"),
                        .started_at = time(json.at("started_at")),
                        .detected_at = time(json.at("detected_at")),
                        .revision = json.at("revision"),
                        .about = json.at("about"),
                        .evidence = dumped(json.at("evidence"))};
        if (json.contains("ended_at")) {
            finding.ended_at = time(json.at("ended_at"));
        }
        for (const auto& source : json.at("witnesses")) {
            finding.sources[source.at(0)] = {time(source.at(1)), time(source.at(2)), source.at(3)};
        }
        finding.remarks = read_remarks(json, finding.evidence);
        return finding;
    } catch (const FindingJson::exception&) {
        return std::nullopt;
    }
}

std::vector<Finding> read_findings(const History& history, TimeRange range) {
    std::vector<Finding> findings;
    for (const auto& record : history.records(kFindingRecords, range)) {
        if (auto finding = parse_finding(record.body)) {
            findings.push_back(std::move(*finding));
        }
    }
    return findings;
}

std::vector<std::string> names_in(const Finding& finding, const std::string& field) {
    const std::map<std::string_view, std::string_view> plain{{"id", finding.id},
                                                             {"kind", finding.kind},
                                                             {"severity", finding.severity},
                                                             {"subject", finding.subject},
                                                             {"state", finding.ended_at ? "closed" : "open"}};
    if (const auto found = plain.find(field); found != plain.end()) {
        return {std::string(found->second)};
    }
    std::vector<std::string> names;
    for (const auto& each : {field, "cause_" + field}) {
        if (const auto found = finding.about.find(each); found != finding.about.end()) {
            std::ranges::copy_if(found->second, std::back_inserter(names),
                                 [&](const std::string& name) { return std::ranges::count(names, name) == 0; });
        }
    }
    return names.empty() ? std::vector<std::string>{""} : names;
}

bool matches(const Finding& finding, const Condition& condition) {
    const auto names = names_in(finding, condition.field);
    const auto is_accepted = [&](const std::string& name) { return condition.accepts(name); };
    return condition.negated ? std::ranges::all_of(names, is_accepted) : std::ranges::any_of(names, is_accepted);
}

std::string full_evidence(const Finding& finding) {
    auto evidence = FindingJson::parse(finding.evidence);
    for (const auto& [field, names] : finding.about) {
        if (field != "cause") {
            evidence[field + "s"] = names;
        }
    }
    return dumped(evidence);
}

Table findings_table(std::span<const Finding> findings) {
    using enum Column::Kind;
    Table table{.columns = {{"severity"},
                            {"kind"},
                            {"subject"},
                            {"started_at", time},
                            {"detected_at", time, true},
                            {"ended_at", time},
                            {"evidence", json},
                            {"id", text, true}}};
    const std::vector<std::string> fields{"host", "tenant", "server", "link", "cause"};
    for (const auto& field : fields) {
        table.columns.push_back({field, text, true});
    }
    for (const auto& finding : findings) {
        table.rows.push_back({finding.severity, finding.kind, finding.subject, finding.started_at, finding.detected_at,
                              finding.ended_at ? Cell(*finding.ended_at) : Cell{}, full_evidence(finding), finding.id});
        for (const auto& field : fields) {
            table.rows.back().push_back(text_or_unknown(finding.only(field)));
        }
    }
    return table;
}

}  // namespace inquest
