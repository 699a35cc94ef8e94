#include "core/late_names.h"

#include <algorithm>

#include "core/health_data.h"

namespace inquest {

LateNames::LateNames(const History& history, TimeRange range) {
    // How long after its rows a name may still arrive and be used.
    constexpr Seconds kLatestName = 10 * kMinute;
    const auto rows = history
                          .scan({.dataset = &aliases::dataset(),
                                 .range = {range.since, range.until + kLatestName},
                                 .by = {"host", "field", "provisional", "name"},
                                 .where = {{"field", {"user", "job"}}}})
                          .rows();
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const auto key = [&](std::size_t column) { return std::string(rows.key(row, column)); };
        names_[key(1)][key(2)][key(0)] = key(3);
    }
}

const LateNames::ByHost* LateNames::names_for(std::string_view key, std::string_view text) const {
    const auto of_key = names_.find(key);
    if (of_key == names_.end()) {
        return nullptr;
    }
    const auto found = of_key->second.find(text);
    return found == of_key->second.end() ? nullptr : &found->second;
}

void LateNames::widen(Filter& filter) const {
    if (const auto of_key = names_.find(filter.key); of_key != names_.end()) {
        const Filter asked = filter;
        for (const auto& [text, by_host] : of_key->second) {
            if (std::ranges::any_of(by_host, [&](const auto& each) { return asked.accepts(each.second); })) {
                filter.values.push_back(text);
            }
        }
    }
}

void LateNames::find_provisional(const Rows& rows, std::map<std::string, std::set<std::string>>& found) const {
    for (std::size_t column = 0; column < rows.keys().size(); ++column) {
        const auto& key = rows.keys()[column];
        for (Rows::TextId id = 0; names_.contains(key) && id < rows.text_count(column); ++id) {
            if (names_for(key, rows.text(column, id)) != nullptr) {
                found[key].emplace(rows.text(column, id));
            }
        }
    }
}

Rows LateNames::applied(Rows rows) const {
    std::map<std::string, std::set<std::string>> provisional;
    find_provisional(rows, provisional);
    if (provisional.empty()) {
        return rows;
    }
    Rows named(rows.dataset(), rows.keys());
    const auto host = rows.column(kHostKey);
    std::vector<std::string_view> texts(rows.keys().size());
    for (std::size_t row = 0; row < rows.size(); ++row) {
        for (std::size_t column = 0; column < texts.size(); ++column) {
            texts[column] = rows.key(row, column);
            if (const auto* by_host = names_for(rows.keys()[column], texts[column])) {
                const auto name = by_host->find(rows.key(row, host));
                texts[column] = name == by_host->end() ? texts[column] : name->second;
            }
        }
        named.add(named.row(texts), rows, row);
    }
    return named;
}

}  // namespace inquest
