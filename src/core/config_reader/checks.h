// Checks that the readers of several sections share.
#pragma once

#include "core/config_reader/section.h"

namespace inquest {

// A server is sent `token_file`, or `user` with `password_file`, or nothing.
void check_login(const Section& section);

// The section's "name", which none of `earlier` may have.
template <class Named>
std::string unique_name(const Section& section, const std::vector<Named>& earlier) {
    auto name = printable(section.required_text("name"));
    for (const auto& other : earlier) {
        if (other.name == name) {
            throw section.error("name", "the name '" + name + "' is used twice");
        }
    }
    return name;
}

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& all) {
    std::vector<std::string> names;
    names.reserve(all.size());
    for (const auto& one : all) {
        names.push_back(one.name);
    }
    return names;
}

}  // namespace inquest
