#include "config/parts.h"

namespace inquest {

void read_switches(const Section& file, Config& config) {
    for (const auto& section : file.sections("switch")) {
        section.allow({"name", "address", "community_file", "poll"});
        SwitchConfig device{.name = unique_name(section, config.switches)};
        device.address = section.required_text("address");
        device.community_file = section.path("community_file").value_or("");
        device.poll_ns = section.duration_ns("poll", kNsPerSecond / 10).value_or(device.poll_ns);
        config.switches.push_back(std::move(device));
    }
}

}  // namespace inquest
