#include "links/usage/grouping.h"

#include <algorithm>

#include "base/parallel.h"
#include "core/config_reader/checks.h"
#include "core/unmatched.h"
#include "teams/owner_fields.h"
#include "teams/teams.h"

namespace inquest::usage {

const std::vector<std::string>& owner_field_names() {
    static const auto names = with_owner_fields({"link", "user", "uid", "program", "job"});
    return names;
}

std::vector<std::string> asked_fields(const QueryInput& input) {
    auto by = input.query.by;
    if (by.empty()) {
        return {input.config.get<Teams>().empty() ? "user" : "team"};
    }
    std::erase_if(by, [](const std::string& field) { return field == "link" || field == "none"; });
    check_fields(by, {}, owner_field_names());
    return with_clusters_apart(by, input.history, input.query.range);
}

std::vector<Condition> conditions_on_owners(const Query& query) {
    check_fields({}, query.where, owner_field_names());
    auto where = query.where;
    std::erase_if(where, [](const Condition& each) { return each.field == "link"; });
    return where;
}

std::vector<const LinkConfig*> asked_links(const QueryInput& input) {
    const auto& all = input.config.get<Network>().links;
    check_values(input.query.where, "link", names_of(all));
    std::vector<const LinkConfig*> links;
    for (const auto& link : all) {
        if (std::ranges::all_of(input.query.where, [&](const Condition& each) {
                return each.field != "link" || each.accepts(link.name);
            })) {
            links.push_back(&link);
        }
    }
    return links;
}

LinkInput hours_input(const QueryInput& input) {
    auto whole = link_input(input, Detail::of_users());
    whole.limit = nullptr;
    return whole;
}

Grouping::Grouping(const QueryInput& input, std::vector<std::string> by)
    : where_(conditions_on_owners(input.query)),
      limit_(input.history.limit()),
      fields_(limit_fields(input.history, input.config, input.query.range, owners().keys)),
      groups_(owners(), std::move(by)),
      seen_(owners()) {
    ledger::Names needed;
    for (const auto& field : fields_in(fields_in(groups_.keys(), where_), limit_ != nullptr ? limit_->where : where_)) {
        const auto derived = std::ranges::find(fields_, field, &DerivedField::name);
        const auto needs = derived != fields_.end() ? derived->needs : std::vector{field};
        needed.insert(needs.begin(), needs.end());
    }
    keys_.assign(needed.begin(), needed.end());
    keys_.emplace_back(kCounted);
    seen_ = Rows(owners(), keys_);
}

std::optional<std::size_t> Grouping::group_of(const Rows& rows, std::size_t row) {
    Rows one(owners(), keys_);
    one.merge_rows(rows, std::array{static_cast<std::uint32_t>(row)});
    if (limit_ != nullptr && regroup(one, {}, limit_->where, fields_).empty()) {
        one = Rows(owners(), keys_);
        one.row(std::vector(keys_.size(), kOthers));
    }
    const auto own = regroup(one, groups_.keys(), where_, fields_);
    if (own.empty()) {
        return std::nullopt;
    }
    std::vector<std::string_view> texts;
    std::ranges::transform(own.keys(), std::back_inserter(texts),
                           [&](const std::string& key) { return own.key(0, key); });
    return groups_.row(texts);
}

std::vector<std::string> Grouping::keys_of(std::size_t group) const {
    std::vector<std::string> texts;
    std::ranges::transform(groups_.keys(), std::back_inserter(texts),
                           [&](const std::string& key) { return std::string(groups_.key(group, key)); });
    return texts;
}

void Grouping::read(std::span<const Hour> hours, const Take& take) {
    constexpr std::size_t kUnpackedAtOnce = 32;
    std::vector<std::string_view> texts(keys_.size());
    for (std::size_t first = 0; first < hours.size(); first += kUnpackedAtOnce) {
        checkpoint();
        std::vector<Rows> unpacked(std::min(kUnpackedAtOnce, hours.size() - first), Rows(owners(), {}));
        for_each_in_parallel(unpacked.size(), [&](std::size_t i) { unpacked[i] = hours[first + i].owners_by(keys_); });
        for (std::size_t i = 0; i < unpacked.size(); ++i) {
            const Rows& rows = unpacked[i];
            for (std::size_t row = 0; row < rows.size(); ++row) {
                for (std::size_t column = 0; column < texts.size(); ++column) {
                    texts[column] = rows.key(row, column);
                }
                const auto seen = seen_.row(texts);
                if (seen == groups_of_seen_.size()) {
                    groups_of_seen_.push_back(group_of(rows, row));
                }
                if (const auto group = groups_of_seen_[seen]) {
                    take(hours[first + i], *group, !texts.back().empty(), rows.values(row));
                }
            }
        }
    }
}

}  // namespace inquest::usage
