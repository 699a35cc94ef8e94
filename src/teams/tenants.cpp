#include "teams/tenants.h"

#include <algorithm>
#include <map>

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
        const auto is_there = [&](const Match::Field& field) { return rows.has_key(key_of_rule_field(field.name)); };
        if (std::ranges::all_of(rule.match.fields, is_there) &&
            rule.match.accepts([&](const std::string& field) { return rows.key(row, key_of_rule_field(field)); })) {
            return rule.name;
        }
    }
    const auto job = rows.key(row, "job");
    return std::string(job.starts_with("vm:") ? job : rows.key(row, "user"));
}

std::optional<std::vector<Filter>> tenant_sources(const std::vector<TenantConfig>& rules, const Filter& tenants) {
    std::map<std::string, Filter> by_key;
    const auto filter_on = [&](const std::string& key) -> Filter& {
        return by_key.try_emplace(key, Filter{key}).first->second;
    };
    for (const auto& name : tenants.values) {
        filter_on(name.starts_with("vm:") ? "job" : "user").values.push_back(name);
    }
    for (const auto& prefix : tenants.prefixes) {
        filter_on(prefix.starts_with("vm:") ? "job" : "user").prefixes.push_back(prefix);
        if (prefix == "v" || prefix == "vm") {
            filter_on("job").prefixes.emplace_back("vm:");
        }
    }
    const auto narrows = [](const Match::Field& field) {
        return std::ranges::all_of(field.patterns, [](const std::string& glob) { return Filter().add_glob(glob); });
    };
    for (const auto& rule : rules) {
        if (!tenants.accepts(rule.name)) {
            continue;
        }
        const auto field = std::ranges::find_if(rule.match.fields, narrows);
        if (field == rule.match.fields.end()) {
            return std::nullopt;
        }
        for (const auto& glob : field->patterns) {
            filter_on(key_of_rule_field(field->name)).add_glob(glob);
        }
    }
    std::vector<Filter> filters;
    std::ranges::transform(by_key, std::back_inserter(filters), [](const auto& each) { return each.second; });
    return filters;
}

DerivedField tenant_field(const Config& config, const std::vector<std::string>& keys) {
    const auto& rules = config.get<Tenants>();
    auto needs = tenant_keys(rules);
    const bool has_all =
        std::erase_if(needs, [&](const std::string& key) { return std::ranges::count(keys, key) == 0; }) == 0;
    return {std::string(kTenantField), needs,
            [&rules](const Rows& rows, std::size_t row) { return tenant_of(rules, rows, row); },
            [&rules, has_all](const Filter& wanted) { return has_all ? tenant_sources(rules, wanted) : std::nullopt; }};
}

}  // namespace inquest
