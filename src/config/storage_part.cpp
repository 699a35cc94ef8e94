#include "config/parts.h"

namespace inquest {

void read_tenants(const Section& file, Config& config) {
    for (const auto& section : file.sections("tenant")) {
        section.allow({"name", "match"});
        config.tenants.push_back({.name = printable(section.required_text("name")),
                                  .match = section.match("match", {"job", "user", "uid", "program", "mount", "path"})});
    }
}

}  // namespace inquest
