#include "core/select.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "core/health_data.h"
#include "core/late_names.h"
#include "core/scanning.h"
#include "core/unmatched.h"

namespace inquest {
namespace {

bool is_among(const std::vector<std::string>& names, std::string_view name) {
    return std::find(names.begin(), names.end(), name) != names.end();
}

const DerivedField* find_derived(const std::vector<DerivedField>& derived, std::string_view name) {
    const auto found =
        std::find_if(derived.begin(), derived.end(), [&](const auto& field) { return field.name == name; });
    return found == derived.end() ? nullptr : &*found;
}

Rows passing_none(const Rows& rows, std::span<const Filter> filters) {
    std::vector<std::uint32_t> kept;
    for (std::uint32_t row = 0; row < rows.size(); ++row) {
        if (std::ranges::none_of(filters, [&](const Filter& each) { return each.accepts(rows.key(row, each.key)); })) {
            kept.push_back(row);
        }
    }
    Rows rest(rows.dataset(), rows.keys());
    rest.merge_rows(rows, kept);
    return rest;
}

// The rows that pass any of the filters, each once. Without a filter, all rows. The scan is by the filters' keys.
Scanned read_any(const std::function<Scanned(const Scan&)>& read, const Scan& scan, std::span<const Filter> filters) {
    if (filters.empty()) {
        return read(scan);
    }
    const auto read_passing = [&](const Filter& filter) {
        auto narrow = scan;
        narrow.where.push_back(filter);
        return read(narrow);
    };
    auto result = read_passing(filters.front());
    for (std::size_t i = 1; i < filters.size(); ++i) {
        auto more = read_passing(filters[i]);
        for (auto& [start, rows] : more.steps) {
            rows = passing_none(rows, filters.first(i));
        }
        add_steps(result, more);
    }
    return result;
}

// Only the rows that need a late name are read by host.
Scanned read_named(const std::function<Scanned(const Scan&)>& read, Scan scan, const LateNames& names) {
    auto result = read(scan);
    if (is_among(scan.by, kHostKey)) {
        for (auto& [start, rows] : result.steps) {
            rows = names.applied(std::move(rows));
        }
        return result;
    }
    std::map<std::string, std::set<std::string>> provisional;
    for (const auto& [start, rows] : result.steps) {
        names.find_provisional(rows, provisional);
    }
    if (provisional.empty()) {
        return result;
    }
    std::vector<Filter> filters;
    filters.reserve(provisional.size());
    for (const auto& [key, texts] : provisional) {
        filters.push_back({key, {texts.begin(), texts.end()}});
    }
    for (auto& [start, rows] : result.steps) {
        rows = passing_none(rows, filters);
    }
    scan.by.emplace_back(kHostKey);
    auto by_host = read_any(read, scan, filters);
    for (auto& [start, rows] : by_host.steps) {
        rows = names.applied(std::move(rows));
    }
    add_steps(result, by_host);
    return result;
}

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
    ScanBudget budget(selection.max_bytes);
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

void add_steps(Scanned& sum, const Scanned& more) {
    for (const auto& [start, rows] : more.steps) {
        const Seconds own = sum.step == 0           ? sum.range.since
                            : sum.step == more.step ? start
                                                    : round_down(start, sum.step);
        sum.steps.try_emplace(own, rows.dataset(), sum.keys).first->second.merge(rows);
    }
}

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
    const bool reads_arrays =
        std::ranges::any_of(where, [](const Condition& each) { return !each.arrays_of_tasks.empty(); }) &&
        (find_derived(derived, "array") != nullptr || rows.has_key("array"));
    if (reads_arrays) {
        add_reader("array");
    }

    Rows result(rows.dataset(), by);
    std::vector<std::string_view> texts(by.size());
    for (std::size_t row = 0; row < rows.size(); ++row) {
        bool accepted = true;
        for (std::size_t i = 0; accepted && i < where.size(); ++i) {
            const auto text = readers[by.size() + i].read(rows, row);
            accepted = reads_arrays && where[i].arrays_of_tasks.contains(text)
                           ? where[i].accepts_job(text, readers.back().read(rows, row))
                           : where[i].accepts(text);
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

    Scan scan{selection.dataset, selection.range, {}, selection.filters, selection.step, selection.max_bytes};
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
    std::vector<Filter> narrowing;
    std::vector<Filter> sources;
    for (const auto& condition : selection.where) {
        const auto* rule = find_derived(selection.derived, condition.field);
        if (auto texts = condition.accepted_texts();
            texts && !LateNames::may_concern(condition.field) && rule == nullptr) {
            scan.where.push_back({condition.field, std::move(*texts)});
            continue;
        }
        need(condition.field);
        if (!condition.arrays_of_tasks.empty() && is_among(known, "array")) {
            need("array");
        }
        afterwards.push_back(condition);
        if (const auto filter = condition.narrowing(); filter && rule == nullptr) {
            narrowing.push_back(*filter);
        } else if (filter && rule->sources && sources.empty()) {
            sources = rule->sources(*filter).value_or(sources);
        }
    }
    std::optional<LateNames> names;
    if (std::ranges::any_of(scan.by, LateNames::may_concern)) {
        names.emplace(history, selection.range);
        for (auto* filters : {&narrowing, &sources}) {
            std::ranges::for_each(*filters, [&late = *names](Filter& filter) { late.widen(filter); });
        }
    }
    scan.where.insert(scan.where.end(), narrowing.begin(), narrowing.end());

    const auto read = [&](const Scan& wanted) {
        return read_any([&](const Scan& narrow) { return history.scan(narrow); }, wanted, sources);
    };
    auto result = names ? read_named(read, scan, *names) : read(scan);
    result.keys = selection.by;
    if (scan.by != selection.by || !afterwards.empty() || !selection.derived.empty()) {
        for (auto& [start, rows] : result.steps) {
            checkpoint();
            rows = regroup(rows, selection.by, afterwards, selection.derived);
        }
    }
    return result;
}

}  // namespace inquest
