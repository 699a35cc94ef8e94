#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"

namespace inquest {

// A rule of the configuration, such as { job = "vm:acme-*" }. Every field must match one of its globs.
struct Match {
    struct Field {
        std::string name;
        std::vector<std::string> patterns;
    };

    std::vector<Field> fields;

    // `text_of(name)` gives a field of the thing in question.
    template <class TextOf>
    bool accepts(TextOf text_of) const {
        return std::all_of(fields.begin(), fields.end(), [&](const Field& field) {
            const auto text = text_of(field.name);
            return std::any_of(field.patterns.begin(), field.patterns.end(),
                               [&](const std::string& pattern) { return glob_matches(pattern, text); });
        });
    }
};

}  // namespace inquest
