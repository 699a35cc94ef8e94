#include "core/unmatched.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace inquest {
namespace {

constexpr std::string_view kNoteStart = "nothing matches --where ";
constexpr std::size_t kMostListed = 8;
constexpr std::string_view kOneValueEach = "for several values, repeat --where";

template <class Range>
bool accepts_any(const Condition& condition, const Range& texts) {
    return std::ranges::any_of(texts, [&](const std::string& text) { return condition.accepts(text); });
}

bool has_comma(std::string_view value) {
    return value.find(',') != std::string_view::npos;
}

// What the user may have meant.
std::string hint(const Condition& condition, Texts texts) {
    const auto& value = condition.pattern;
    if (has_comma(value)) {
        return std::string(kOneValueEach);
    }
    if (condition.field == "user" && parse_number<unsigned>(value)) {
        return "for a user who has a name, write uid=" + value;
    }
    texts.erase("");
    for (const auto& text : texts) {
        if (text.ends_with(":" + value) || text.ends_with("/" + value) || text.starts_with(value + ".")) {
            return fmt::format("did you mean '{}'?", text);
        }
        if (value.starts_with('/') && text.starts_with(value + "/")) {
            return fmt::format("for all that is below it, write '{}/*'", value);
        }
    }
    // A number or an address that differs by one digit is somebody else's.
    if (value.find_first_of("0123456789") != 0) {
        if (auto advice = suggest(value, {texts.begin(), texts.end()}); advice.ends_with("'?")) {
            return advice;
        }
    }
    return texts.empty() || texts.size() > kMostListed
               ? ""
               : fmt::format("this range has only {}", join({texts.begin(), texts.end()}, ", "));
}

}  // namespace

void check_values(const std::vector<Condition>& where, std::string_view field, const std::vector<std::string>& known) {
    for (const auto& condition : where) {
        for (const auto& value : condition.values()) {
            if (condition.field == field && !value.empty() && value != "*" && value != kOther && value != kOverflow &&
                !accepts_any({condition.field, value}, known)) {
                throw bad_input(fmt::format("there is no {} '{}'", field, value),
                                known.empty()      ? "the configuration has none"
                                : has_comma(value) ? std::string(kOneValueEach)
                                                   : suggest(value, known));
            }
        }
    }
}

void check_form(const std::vector<Condition>& where, std::string_view field,
                const std::function<bool(const std::string& value)>& fits, const std::string& advice) {
    for (const auto& condition : where) {
        for (const auto& value : condition.values()) {
            if (condition.field == field && !value.empty() && value.find_first_of("*?(") == std::string::npos &&
                !fits(value)) {
                throw bad_input(fmt::format("there is no {} '{}'", field, value),
                                has_comma(value) ? std::string(kOneValueEach) : advice);
            }
        }
    }
}

void note_unmatched(Table& table, const std::vector<Condition>& where, bool found, const TextsOf& texts_of) {
    const auto note = [&](const std::string& conditions, const std::string& more) {
        auto text = fmt::format("{}{}{}{}", kNoteStart, conditions, more.empty() ? "" : ": ", more);
        if (std::ranges::count(table.notes, text) == 0) {
            table.notes.push_back(std::move(text));
        }
    };
    const auto all_conditions = join(condition_texts(where), " --where ");
    bool is_explained = found || where.empty();
    for (const auto& condition : where) {
        if (found && condition.alternatives.empty()) {
            continue;
        }
        const auto texts = texts_of(condition.field);
        if (texts.empty()) {
            note(all_conditions, "this range is empty without it too");
            return;
        }
        is_explained = is_explained || !accepts_any(condition, texts);
        for (const auto& value : condition.values()) {
            if (const Condition one{
                    condition.field, value, condition.negated, {}, condition.arrays_of_tasks, condition.is_literal};
                !accepts_any(one, texts)) {
                note(one.text(), one.negated || value.empty() ? "" : hint(one, texts));
            }
        }
    }
    if (!is_explained) {
        note(all_conditions, where.size() > 1 ? "each matches something, but never all at once" : "");
    }
}

TextsOf texts_of(const History& history, const Selection& selection) {
    return [&](const std::string& field) {
        const Selection whole{.dataset = selection.dataset,
                              .range = selection.range,
                              .by = {field},
                              .derived = selection.derived,
                              .filters = selection.filters};
        return texts_in(select(history, whole).rows(), field);
    };
}

bool has_rows(const Scanned& scanned) {
    return std::ranges::any_of(scanned.steps, [](const auto& step) { return !step.second.empty(); });
}

Texts texts_in(const Rows& rows, std::string_view key) {
    Texts texts;
    const auto column = rows.column(key);
    for (std::size_t row = 0; row < rows.size(); ++row) {
        texts.emplace(rows.key(row, column));
    }
    return texts;
}

bool is_about_unmatched(std::string_view note) {
    return note.starts_with(kNoteStart);
}

}  // namespace inquest
