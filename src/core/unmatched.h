// A filter that finds nothing says why: it is refused if it never could, and gets a note otherwise.
#pragma once

#include <functional>
#include <set>

#include "core/select.h"

namespace inquest {

using Texts = std::set<std::string>;

// What a field holds in the query's range, without any condition. It is asked only when needed.
using TextsOf = std::function<Texts(const std::string& field)>;

// For what `selection` reads. It refers to both arguments.
TextsOf texts_of(const History& history, const Selection& selection);

// Refuses a value for `field` that matches none of `known`. The empty value and names such as (other) pass.
void check_values(const std::vector<Condition>& where, std::string_view field, const std::vector<std::string>& known);

// Refuses a value for `field` that `fits` does not take, with `advice`. Globs and names such as (other) pass.
void check_form(const std::vector<Condition>& where, std::string_view field,
                const std::function<bool(const std::string& value)>& fits, const std::string& advice);

// Notes which condition left nothing and, even if something was `found`, each alternative that matches nothing.
void note_unmatched(Table& table, const std::vector<Condition>& where, bool found, const TextsOf& texts_of);

bool has_rows(const Scanned& scanned);
Texts texts_in(const Rows& rows, std::string_view key);

// For a list of items, such as hosts. `text_of(item, field)` gives an item's field.
template <class Items>
TextsOf texts_among(const Items& items, auto text_of) {
    return [&items, text_of](const std::string& field) {
        Texts texts;
        for (const auto& item : items) {
            texts.emplace(text_of(item, field));
        }
        return texts;
    };
}

// Whether `note_unmatched` wrote it.
bool is_about_unmatched(std::string_view note);

}  // namespace inquest
