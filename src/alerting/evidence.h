// What a finding says: its sentences and figures.
#pragma once

#include <nlohmann/json.hpp>

#include "alerting/detect/finding.h"
#include "base/text.h"

namespace inquest {

using Evidence = nlohmann::ordered_json;

std::string evidence_text(const Evidence& evidence);

// Four significant digits, or null for NaN.
Evidence rounded(double figure);

// Unless the text has it already.
void add_sentence(Finding& finding, std::string_view sentence);

void add_remark(Finding& finding, Remark remark);

// Appends to a list of the evidence, and a sentence that mentions the first few.
void add_list(Finding& finding, const char* name, const std::vector<Evidence>& entries, std::string_view opening,
              std::vector<std::string> phrases);

// "acme, globex and 3 more on 10.5.1.20".
std::string subject_of(const Finding& finding);

}  // namespace inquest
