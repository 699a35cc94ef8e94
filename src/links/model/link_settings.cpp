#include <fmt/core.h>

#include "links/model/readers.h"

namespace inquest {
namespace {

SitePair parse_site_pair(const std::string& text, const Sites& sites) {
    const auto ends = split(text, ':');
    if (ends.size() != 2) {
        throw bad_input(fmt::format("'{}' is not a pair of sites", text), "write carries = [\"FROM:TO\"]");
    }
    for (const auto end : ends) {
        if (!sites.has(end)) {
            throw bad_input(fmt::format("'{}' is not a site of [sites]", end), suggest(end, sites.names()));
        }
    }
    return {std::string(ends[0]), std::string(ends[1])};
}

}  // namespace

void read_links(const Section& file, Network& network) {
    for (const auto& section : file.sections("link")) {
        section.allow({"name", "capacity", "carries", "switch", "interface", "direction", "framing_bytes"});
        LinkConfig link{.name = unique_name(section, network.links)};
        link.capacity_bits_per_second = section.bits_per_second("capacity");
        section.each_text(section.has("carries") ? "carries" : "name", [&](const std::string& text) {
            link.carries.push_back(parse_site_pair(text, network.sites));
        });
        if (link.carries.empty()) {
            throw section.error("carries", "'carries' is an empty list", "write carries = [\"FROM:TO\"]");
        }
        if (section.has("switch") || section.has("interface")) {
            section.required_text("switch");
            link.switch_name = *section.one_of("switch", names_of(network.switches));
            link.interface = section.required_text("interface");
        }
        link.outbound = section.one_of("direction", {"out", "in"}) != "in";
        link.framing_bytes = section.integer("framing_bytes", 0, 200).value_or(link.framing_bytes);
        network.links.push_back(std::move(link));
    }
}

}  // namespace inquest
