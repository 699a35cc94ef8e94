#pragma once

#include <string>
#include <vector>

#include "core/config_reader/load.h"
#include "core/select.h"

namespace inquest {

struct TenantConfig {
    std::string name;
    Match match;
};

using Tenants = std::vector<TenantConfig>;

// [[tenant]].
SectionReader tenant_section();

constexpr std::string_view kTenantField = "tenant";

// The keys of the requests that tenant_of reads under these rules.
std::vector<std::string> tenant_keys(const std::vector<TenantConfig>& rules);

// The first rule that matches. Without one, a virtual machine is its own tenant ("vm:NAME"), and so is any other user.
std::string tenant_of(const std::vector<TenantConfig>& rules, const Rows& rows, std::size_t row);

// As DerivedField::sources.
std::optional<std::vector<Filter>> tenant_sources(const std::vector<TenantConfig>& rules, const Filter& tenants);

// For rows with these keys. A rule on a key that they lack, such as the mount of traffic, matches none.
DerivedField tenant_field(const Config& config, const std::vector<std::string>& keys);

}  // namespace inquest
