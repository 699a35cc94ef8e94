#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "core/history.h"
#include "core/query.h"

namespace inquest {

constexpr std::string_view kFindingRecords = "findings";
constexpr std::string_view kPage = "page";
constexpr std::string_view kNotice = "notice";

// Overlaps the record of whatever has not ended, and no other.
constexpr TimeRange kStillOpen{kAllTime.until - 1, kAllTime.until};

// One reason to keep a finding open: a series, or an agent's report.
struct FindingSource {
    Seconds last_heard = 0;
    Seconds expires_at = 0;
    bool is_over = false;  // It was seen to end, at `last_heard`. Otherwise it may just have gone out of sight.

    bool operator==(const FindingSource&) const = default;
};

// How a trouble ended, if not by a recovery.
enum class Remark { became_usual, went_out_of_sight };

// What the evidence says of it.
std::string_view sentence_of(Remark remark);

struct Finding {
    static constexpr std::size_t kMaxNames = 50;

    std::string id;
    std::string key;  // What may have only one open finding at a time.
    std::string kind;
    std::string severity;
    std::string subject;
    Seconds started_at = 0;
    Seconds detected_at = 0;
    std::optional<Seconds> ended_at;
    std::uint64_t revision = 0;

    // What it concerns, by field: host, tenant, server, link, user, job, service, sla, cause.
    // Who is to blame is in cause_user, cause_job and cause_host, which the plain fields also find.
    std::map<std::string, std::vector<std::string>> about;
    std::string evidence = "{}";  // A JSON object with a member "text".
    std::map<std::string, FindingSource> sources;
    std::set<Remark> remarks;

    // Adds a name to `about`, up to kMaxNames for each field.
    void concerns(const std::string& field, std::string_view name);

    // The field's one name. Empty if it has none or several.
    std::string only(const std::string& field) const;

    bool operator==(const Finding&) const = default;
};

// The same on every hub that detects the same trouble in the same sample.
std::string finding_id(std::string_view key, Seconds detected_at);

Record to_record(const Finding& finding);

// Nothing if the text is damaged or from a later release.
std::optional<Finding> parse_finding(std::string_view body);

std::vector<Finding> read_findings(const History& history, TimeRange range);

// FIELD is kind, severity, subject, id, state, or one of `about`. Unknown is one empty name.
std::vector<std::string> names_in(const Finding& finding, const std::string& field);

bool matches(const Finding& finding, const Condition& condition);

// The evidence, with the names of `about` as lists: "hosts", "tenants"...
std::string full_evidence(const Finding& finding);

Table findings_table(std::span<const Finding> findings);

}  // namespace inquest
