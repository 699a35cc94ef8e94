// Names that came after the rows that needed them. Hosts may know one uid by different names, so each holds only on
// its own host.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/history.h"

namespace inquest {

class LateNames {
public:
    // For the rows of this range.
    LateNames(const History& history, TimeRange range);

    static bool may_concern(std::string_view key) { return key == "user" || key == "job"; }

    // Lets the filter also accept what stands for a name that it accepts.
    void widen(Filter& filter) const;

    // For each key, the texts in `rows` that some host has another name for.
    void find_provisional(const Rows& rows, std::map<std::string, std::set<std::string>>& found) const;

    // `rows` must have the host.
    Rows applied(Rows rows) const;

private:
    using ByHost = std::map<std::string, std::string, std::less<>>;

    const ByHost* names_for(std::string_view key, std::string_view text) const;

    std::map<std::string, std::map<std::string, ByHost, std::less<>>, std::less<>> names_;  // By key and text.
};

}  // namespace inquest
