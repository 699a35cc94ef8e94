// The readers of the file's parts, in the order in which they run: each may check names against those before.
#pragma once

#include "core/config_reader/section.h"
#include "core/config.h"

namespace inquest {

void read_sites(const Section& file, Config& config);
void read_capture(const Section& file, Config& config);
void read_hub(const Section& file, Config& config);
void read_store(const Section& file, Config& config);
void read_switches(const Section& file, Config& config);
void read_links(const Section& file, Config& config);
void read_services(const Section& file, Config& config);
void read_storage(const Section& file, Config& config);
void read_tenants(const Section& file, Config& config);
void read_slas(const Section& file, Config& config);
void read_alerts(const Section& file, Config& config);

// A server is sent `token_file`, or `user` with `password_file`, or nothing.
void check_login(const Section& section);

// The keys that every `metrics` table has. It may also have `own_keys`.
PageConfig read_page(const Section& metrics, std::vector<std::string> own_keys);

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
