#include <algorithm>

#include <fmt/core.h>

#include "links/model/readers.h"
#include "traffic/model/dscp.h"

namespace inquest {
namespace {

constexpr std::size_t kMostMembers = 64;
constexpr std::size_t kMostPairs = 10'000;

SitePair split_pair(const std::string& text) {
    const auto ends = split(text, ':');
    if (ends.size() != 2) {
        throw bad_input(fmt::format("'{}' is not a pair of sites", text), "write carries = [\"FROM:TO\"]");
    }
    return {std::string(ends[0]), std::string(ends[1])};
}

std::vector<std::string> sites_matching(const std::string& pattern, const Sites& sites) {
    if (sites.has(pattern)) {
        return {pattern};
    }
    auto names = sites.names();
    std::erase_if(names, [&](const std::string& name) { return !glob_matches(pattern, name); });
    if (names.empty()) {
        throw bad_input(fmt::format("'{}' is not a site of [sites]", pattern), suggest(pattern, sites.names()));
    }
    return names;
}

// A glob does not take in what stays inside a site.
void add_pairs(std::vector<SitePair>& pairs, const SitePair& pattern, const Sites& sites) {
    const auto destinations = sites_matching(pattern.to, sites);
    for (const auto& from : sites_matching(pattern.from, sites)) {
        for (const auto& to : destinations) {
            if (from != to || pattern == SitePair{from, to}) {
                pairs.push_back({from, to});
            }
        }
        if (pairs.size() > kMostPairs) {
            throw bad_input(fmt::format("a link may carry at most {} pairs of sites", kMostPairs));
        }
    }
}

// By its name, or else by the site that all its pairs have in common.
SitePair ends_of(const std::string& name, const std::vector<SitePair>& patterns, const Sites& sites) {
    if (const auto ends = split(name, ':'); ends.size() == 2 && sites.has(ends[0]) && sites.has(ends[1])) {
        return split_pair(name);
    }
    const auto common = [&](std::string SitePair::* end) {
        const auto& site = patterns.front().*end;
        return sites.has(site) && std::ranges::count(patterns, site, end) == std::ssize(patterns) ? site : "";
    };
    return {common(&SitePair::from), common(&SitePair::to)};
}

void read_carries(const Section& section, const Sites& sites, LinkConfig& link) {
    std::vector<SitePair> patterns;
    section.each_text(section.has("carries") ? "carries" : "name", [&](const std::string& text) {
        add_pairs(link.carries, patterns.emplace_back(split_pair(text)), sites);
    });
    if (link.carries.empty()) {
        throw section.error("carries", patterns.empty() ? "'carries' is an empty list" : "'carries' has no two sites",
                            "write carries = [\"FROM:TO\"]");
    }
    std::ranges::sort(link.carries);
    link.carries.erase(std::ranges::unique(link.carries).begin(), link.carries.end());
    link.ends = ends_of(link.name, patterns, sites);
}

LinkMember read_member(const Section& section, const Network& network, bool outbound) {
    section.required_text("switch");
    const auto direction = section.one_of("direction", {"out", "in"});
    return {*section.one_of("switch", names_of(network.switches)), section.required_text("interface"),
            direction ? direction == "out" : outbound};
}

std::vector<LinkMember> read_members(const Section& section, const Network& network) {
    const bool outbound = section.one_of("direction", {"out", "in"}) != "in";
    if (section.has("switch") || section.has("interface")) {
        if (section.has("members")) {
            throw section.error("members", "a link has 'members', or 'switch' and 'interface', but not both");
        }
        return {read_member(section, network, outbound)};
    }
    std::vector<LinkMember> members;
    for (const auto& each : section.sections("members")) {
        each.allow({"switch", "interface", "direction", "capacity"});
        auto member = read_member(each, network, outbound);
        member.capacity_bits_per_second = each.bits_per_second("capacity");
        if (std::ranges::any_of(members, [&](const LinkMember& other) { return other.is_same_counter(member); })) {
            throw each.error("interface", fmt::format("'{}' is a member twice", member.interface));
        }
        if (members.size() == kMostMembers) {
            throw section.error("members", fmt::format("a link may have at most {} members", kMostMembers));
        }
        members.push_back(std::move(member));
    }
    if (members.empty() && section.has("members")) {
        throw section.error("members", "'members' is an empty list",
                            "write members = [{ switch = \"NAME\", interface = \"NAME\" }]");
    }
    return members;
}

void read_classes(const Section& section, LinkConfig& link) {
    for (const auto& each : section.sections("classes")) {
        each.allow({"name", "dscp", "capacity"});
        auto name = unique_name(each, link.classes);
        TrafficClass& added = link.classes.emplace_back(TrafficClass{.name = std::move(name)});
        each.each_word("dscp", [&](const std::string& text) {
            const auto dscp = traffic::parse_dscp(text);
            if (!dscp) {
                throw bad_input(fmt::format("'{}' is not a DSCP", text),
                                "write a name such as cs1, af21 or ef, or a number from 0 to 63: a quarter of the TOS");
            }
            const auto known = link.class_of(traffic::dscp_name(*dscp));
            if (known != kNoClass && known != added.name) {
                throw bad_input(fmt::format("the DSCP '{}' is in the class '{}' already", text, known));
            }
            added.dscp.emplace_back(traffic::dscp_name(*dscp));
        });
        if (added.dscp.empty()) {
            throw each.error("dscp", fmt::format("the class '{}' has no DSCP", added.name), "write dscp = [\"cs1\"]");
        }
        added.capacity_bits_per_second = each.bits_per_second("capacity");
        if (link.capacity_bits_per_second && added.capacity_bits_per_second > link.capacity_bits_per_second) {
            throw each.error("capacity", fmt::format("the class '{}' has more capacity than its link", added.name));
        }
    }
}

void read_groups(const Section& section, LinkConfig& link) {
    section.each_text("groups", [&](const std::string& text) {
        if (!link.groups.emplace_back(Prefix::parse(text)).address.is_multicast()) {
            throw bad_input(fmt::format("'{}' is not a multicast group", text),
                            "write a prefix within 224.0.0.0/4 or ff00::/8");
        }
    });
}

LinkConfig reverse_of(LinkConfig link, std::string name) {
    link.name = std::move(name);
    for (auto& pair : link.carries) {
        std::swap(pair.from, pair.to);
    }
    for (auto& member : link.members) {
        member.outbound = !member.outbound;
    }
    std::swap(link.ends.from, link.ends.to);
    link.hop = link.hop ? std::optional(-*link.hop) : std::nullopt;
    return link;
}

}  // namespace

std::string_view LinkConfig::class_of(std::string_view dscp) const {
    for (const auto& each : classes) {
        if (std::ranges::count(each.dscp, dscp) > 0) {
            return each.name;
        }
    }
    return classes.empty() || dscp.empty() || dscp.starts_with('(') ? "" : kNoClass;
}

bool LinkConfig::lists_group(std::string_view group) const {
    const auto address = groups.empty() ? std::nullopt : Address::parse(group);
    return address && std::ranges::any_of(groups, [&](const Prefix& prefix) { return prefix.contains(*address); });
}

void read_links(const Section& file, Network& network) {
    for (const auto& section : file.sections("link")) {
        section.allow({"name", "capacity", "carries", "switch", "interface", "direction", "members", "reverse", "hop",
                       "framing_bytes", "classes", "groups"});
        LinkConfig link{.name = unique_name(section, network.links)};
        link.capacity_bits_per_second = section.bits_per_second("capacity");
        read_carries(section, network.sites, link);
        link.members = read_members(section, network);
        link.framing_bytes = section.integer("framing_bytes", 0, 200).value_or(link.framing_bytes);
        link.hop = section.integer("hop", 1, 100);
        read_classes(section, link);
        read_groups(section, link);
        network.links.push_back(link);
        if (section.has("reverse")) {
            auto name = section.required_text("reverse");
            if (std::ranges::count(network.links, name, &LinkConfig::name) > 0) {
                throw section.error("reverse", fmt::format("there is a link '{}' already", name));
            }
            network.links.push_back(reverse_of(std::move(link), std::move(name)));
        }
    }
}

}  // namespace inquest
