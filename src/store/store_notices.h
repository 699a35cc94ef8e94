// What a store is deleting, or is about to, on its way from retention to the findings.
#pragma once

#include "core/history.h"

namespace inquest {

constexpr std::string_view kRetentionRecords = "retention";

struct StoreNotice {
    std::string key;   // The same for as long as it is the same matter.
    std::string kind;  // Of its finding.
    bool is_urgent = false;
    std::string text;

    bool operator==(const StoreNotice&) const = default;
};

// One record holds all that stand.
Record notices_record(const std::vector<StoreNotice>& notices, std::uint64_t revision);
std::vector<StoreNotice> read_notices(const History& history);

}  // namespace inquest
