// What a finding says: its sentences and figures, and who else was at work when it began.
#pragma once

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "alerting/detect/finding.h"
#include "core/config.h"

namespace inquest {

using Evidence = nlohmann::ordered_json;

std::string evidence_text(const Evidence& evidence);

// Four significant digits, or null for NaN.
Evidence rounded(double figure);

constexpr std::string_view kBecameUsual = "It lasted so long that it now counts as usual.";
constexpr std::string_view kWentOutOfSight = "It went out of sight; no recovery was seen.";

// Unless the text has it already.
void add_sentence(Finding& finding, std::string_view sentence);

// "acme, globex and 3 more on 10.5.1.20".
std::string subject_of(const Finding& finding);

// Adds "neighbours": the tenants whose load on a server was higher in `during` than in the minute before, among the
// hosts that `hosts` lets in.
void name_neighbours(Finding& finding, const History& history, const Config& config, const std::string& server,
                     TimeRange during, const std::vector<Condition>& hosts = {});

// Adds "grew": the same for the users of a link.
void name_growers(Finding& finding, const History& history, const Config& config, const std::string& link,
                  TimeRange during, Seconds now);

}  // namespace inquest
