#include "io/model/tenants.h"

#include <algorithm>

namespace inquest {
namespace {

std::string key_of_rule_field(const std::string& field) {
    return field == "path" ? "file" : field;
}

void read_tenants(const Section& file, Config& config) {
    for (const auto& section : file.sections("tenant")) {
        section.allow({"name", "match"});
        config.edit<Tenants>().push_back(
            {.name = printable(section.required_text("name")),
             .match = section.match("match", {"job", "user", "uid", "program", "mount", "path"})});
    }
}

}  // namespace

SectionReader tenant_section() {
    return {{"tenant"}, read_tenants};
}

std::vector<std::string> tenant_keys(const std::vector<TenantConfig>& rules) {
    std::vector<std::string> keys{"user", "job"};
    for (const auto& rule : rules) {
        for (const auto& field : rule.match.fields) {
            if (auto key = key_of_rule_field(field.name); std::find(keys.begin(), keys.end(), key) == keys.end()) {
                keys.push_back(std::move(key));
            }
        }
    }
    return keys;
}

std::string tenant_of(const std::vector<TenantConfig>& rules, const Rows& rows, std::size_t row) {
    for (const auto& rule : rules) {
        if (rule.match.accepts([&](const std::string& field) { return rows.key(row, key_of_rule_field(field)); })) {
            return rule.name;
        }
    }
    const auto job = rows.key(row, "job");
    return std::string(job.starts_with("vm:") ? job : rows.key(row, "user"));
}

}  // namespace inquest
