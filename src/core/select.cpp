#include "core/select.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "core/health_data.h"
#include "core/scanning.h"
#include "core/unmatched.h"

namespace inquest {
namespace {

// How long after its rows a name may still arrive and be used.
constexpr Seconds kLatestAlias = 10 * kMinute;

bool is_among(const std::vector<std::string>& names, std::string_view name) {
    return std::find(names.begin(), names.end(), name) != names.end();
}

const DerivedField* find_derived(const std::vector<DerivedField>& derived, std::string_view name) {
    const auto found =
        std::find_if(derived.begin(), derived.end(), [&](const auto& field) { return field.name == name; });
    return found == derived.end() ? nullptr : &*found;
}

bool may_have_alias(std::string_view field) {
    return field == "user" || field == "job";
}

// Hosts may know one uid by different names, so an alias holds only on its own host.
class Aliases {
public:
    Aliases(const History& history, TimeRange range) {
        const auto rows = history
                              .scan({.dataset = &aliases::dataset(),
                                     .range = {range.since, range.until + kLatestAlias},
                                     .by = {"host", "field", "provisional", "name"},
                                     .where = {{"field", {"user", "job"}}}})
                              .rows();
        for (std::size_t row = 0; row < rows.size(); ++row) {
            names_[fmt::format("{}\n{}\n{}", rows.key(row, 0), rows.key(row, 1), rows.key(row, 2))] = rows.key(row, 3);
        }
    }

    bool empty() const { return names_.empty(); }

    Rows applied(const Rows& rows) const {
        std::vector<DerivedField> renamed;
        for (const auto& key : rows.keys()) {
            if (may_have_alias(key)) {
                renamed.push_back({key, {}, [&, column = rows.column(key)](const Rows& from, std::size_t row) {
                                       const auto text = from.key(row, column);
                                       const auto found =
                                           names_.find(fmt::format("{}\n{}\n{}", from.key(row, kHostKey), key, text));
                                       return found == names_.end() ? std::string(text) : found->second;
                                   }});
            }
        }
        return regroup(rows, rows.keys(), {}, renamed);
    }

private:
    std::map<std::string, std::string> names_;
};

// Stores count steps in UTC, so a reader's day is summed from its hours. They are read a day at a time, to keep few.
Scanned select_in_local_steps(const History& history, const Selection& selection) {
    constexpr Seconds kMostPieces = 400;
    Selection piece = selection;
    piece.utc_offsets = {};
    piece.step = selection.utc_offsets.common_step(selection.step);
    const auto finest = history.scan({.dataset = &aliases::dataset(), .range = selection.range, .step = piece.step});
    Scanned result{
        .range = finest.range, .step = selection.step, .keys = selection.by, .utc_offsets = selection.utc_offsets};
    if (finest.step != piece.step) {
        result.utc_offsets = selection.utc_offsets.in_whole_hours();
        piece.step = kHour;
    }

    const Seconds length = round_up(result.range.length() / kMostPieces + 1, std::lcm(kDay, piece.step));
    ScanBudget budget;
    for (Seconds since = result.range.since; since < result.range.until; since = piece.range.until) {
        piece.range = {since, std::min(result.range.until, round_down(since, length) + length)};
        for (const auto& [start, rows] : select(history, piece).steps) {
            const Seconds local_start = result.utc_offsets.step_around(start, result.step).since;
            Rows& sum = result.steps.try_emplace(local_start, *selection.dataset, selection.by).first->second;
            const auto rows_before = sum.size();
            sum.merge(rows);
            budget.charge(sum, rows_before);
        }
    }
    return result;
}

}  // namespace

void check_fields(const std::vector<std::string>& by, const std::vector<Condition>& where,
                  const std::vector<std::string>& known) {
    auto used = by;
    for (const auto& condition : where) {
        used.push_back(condition.field);
    }
    for (const auto& field : used) {
        if (!is_among(known, field)) {
            throw bad_input(fmt::format("there is no field '{}' here", field), suggest(field, known));
        }
    }
    const auto is_number = [](const std::string& value) { return parse_number<std::uint32_t>(value).has_value(); };
    check_form(where, "uid", is_number, "write a number, or user=NAME");
    check_form(where, "port", is_number, "write a number, such as 443");
}

Selection selection_for(const Query& query, const Dataset& dataset, std::vector<std::string> default_by) {
    Selection selection{.dataset = &dataset,
                        .range = query.range,
                        .step = query.every,
                        .where = query.where,
                        .utc_offsets = query.utc_offsets};
    if (query.by != std::vector<std::string>{"none"}) {
        selection.by = query.by.empty() ? std::move(default_by) : std::vector(query.by);
    }
    return selection;
}

Rows regroup(const Rows& rows, const std::vector<std::string>& by, const std::vector<Condition>& where,
             const std::vector<DerivedField>& derived) {
    struct Reader {
        const DerivedField* derived;
        std::size_t column;
        std::string computed;

        std::string_view read(const Rows& from, std::size_t row) {
            return derived != nullptr ? computed = derived->text(from, row) : from.key(row, column);
        }
    };
    std::vector<Reader> readers;
    const auto add_reader = [&](const std::string& field) {
        const auto* rule = find_derived(derived, field);
        readers.push_back({rule, rule != nullptr ? 0 : rows.column(field)});
    };
    std::for_each(by.begin(), by.end(), add_reader);
    for (const auto& condition : where) {
        add_reader(condition.field);
    }

    Rows result(rows.dataset(), by);
    std::vector<std::string_view> texts(by.size());
    for (std::size_t row = 0; row < rows.size(); ++row) {
        bool accepted = true;
        for (std::size_t i = 0; accepted && i < where.size(); ++i) {
            accepted = where[i].accepts(readers[by.size() + i].read(rows, row));
        }
        if (accepted) {
            for (std::size_t i = 0; i < by.size(); ++i) {
                texts[i] = readers[i].read(rows, row);
            }
            result.add(result.row(texts), rows, row);
        }
    }
    return result;
}

Scanned select(const History& history, const Selection& selection) {
    auto known = selection.dataset->keys;
    known.emplace(known.begin(), kHostKey);
    for (const auto& field : selection.derived) {
        known.push_back(field.name);
    }
    check_fields(selection.by, selection.where, known);
    if (selection.utc_offsets.common_step(selection.step) != selection.step) {
        return select_in_local_steps(history, selection);
    }

    Scan scan{
        .dataset = selection.dataset, .range = selection.range, .where = selection.filters, .step = selection.step};
    const auto need = [&](const std::string& field) {
        const auto* rule = find_derived(selection.derived, field);
        for (const auto& key : rule != nullptr ? rule->needs : std::vector{field}) {
            if (!is_among(scan.by, key)) {
                scan.by.push_back(key);
            }
        }
    };
    std::for_each(selection.by.begin(), selection.by.end(), need);
    std::vector<Condition> afterwards;
    for (const auto& condition : selection.where) {
        auto texts = condition.accepted_texts();
        if (texts && !may_have_alias(condition.field) && find_derived(selection.derived, condition.field) == nullptr) {
            scan.where.push_back({condition.field, std::move(*texts)});
        } else {
            need(condition.field);
            afterwards.push_back(condition);
        }
    }

    std::optional<Aliases> late_names;
    if (std::any_of(scan.by.begin(), scan.by.end(), may_have_alias)) {
        if (late_names.emplace(history, selection.range).empty()) {
            late_names.reset();
        } else {
            need(std::string(kHostKey));
        }
    }

    auto result = history.scan(scan);
    result.keys = selection.by;
    if (late_names || scan.by != selection.by || !afterwards.empty() || !selection.derived.empty()) {
        for (auto& [start, rows] : result.steps) {
            if (late_names) {
                rows = late_names->applied(rows);
            }
            rows = regroup(rows, selection.by, afterwards, selection.derived);
        }
    }
    return result;
}

}  // namespace inquest
