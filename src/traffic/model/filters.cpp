#include "traffic/model/filters.h"

#include <algorithm>

#include "base/text.h"
#include "core/sites.h"
#include "traffic/model/datasets.h"
#include "traffic/model/dscp.h"
#include "traffic/model/protocols.h"

namespace inquest::traffic {
namespace {

void check_site(const Condition& condition, const Sites& sites, const TextsOf& texts_of) {
    if (sites.names().empty() ||
        std::ranges::all_of(condition.values(), [&](const std::string& value) { return sites.has(value); })) {
        return;
    }
    auto known = texts_of(condition.field);
    known.erase("");
    known.insert(sites.names().begin(), sites.names().end());
    known.insert({std::string(kLoopbackSite), std::string(kOnHostSite), std::string(kNoSite)});
    check_values({condition}, condition.field, {known.begin(), known.end()});
}

void check_protocol(const Condition& condition) {
    std::vector<std::string> names;
    std::vector<std::string> numbers;
    for (int number = 1; number <= UINT8_MAX; ++number) {
        const auto name = protocol_name(number);
        (parse_number<int>(name) ? numbers : names).push_back(name);
    }
    check_form(
        {condition}, condition.field,
        [&](const std::string& value) {
            return std::ranges::count(names, value) + std::ranges::count(numbers, value) > 0;
        },
        "use one of: " + join(names, ", ") + ", or the number of another protocol");
}

void check_dscp(const Condition& condition) {
    for (const auto& value : condition.values()) {
        const auto dscp = parse_dscp(value);
        check_form(
            {condition}, condition.field,
            [&](const std::string& each) { return each != value || (dscp && dscp_name(*dscp) == value); },
            dscp ? "write " + std::string(dscp_name(*dscp)) : "write a name such as cs1, af21 or ef, or else 0 to 63");
    }
}

}  // namespace

void check_filters(const std::vector<Condition>& where, const Config& config, const TextsOf& texts_of) {
    for (const auto& condition : where) {
        if (condition.field == "site" || condition.field == "local_site") {
            check_site(condition, config.get<Sites>(), texts_of);
        } else if (condition.field == "protocol") {
            check_protocol(condition);
        } else if (condition.field == "dscp") {
            check_dscp(condition);
        }
    }
    check_values(where, "opened", {"yes", "no"});
    for (const auto* field : {"peer", "local", "wire_peer", "unwatched_peer"}) {
        check_form(
            where, field,
            [&](const std::string& value) {
                return Address::parse(split(value, '/')[0]) || texts_of(field).contains(value);
            },
            "write an address, or a prefix such as 10.5.2.0/24");
    }
}

}  // namespace inquest::traffic
