#include <fmt/core.h>

#include "core/config_reader/names.h"

namespace inquest {

void read_sites(const Section& file, Config& config) {
    const auto sites = file.section("sites");
    if (!sites) {
        return;
    }
    for (const auto& name : sites->keys()) {
        if (name.empty() || name != printable(name) || name.find(':') != std::string::npos || name[0] == '(') {
            throw sites->error(name, fmt::format("'{}' cannot name a site", name),
                               "use a name with no colon that does not start with a bracket");
        }
        sites->each_text(name, [&](const std::string& text) { config.sites.add(name, Prefix::parse(text)); });
        if (!config.sites.has(name)) {
            throw sites->error(name, fmt::format("the site '{}' has no prefix", name));
        }
    }
}

void read_capture(const Section& file, Config& config) {
    if (const auto capture = file.section("capture")) {
        capture->allow({"uplinks", "max_rows", "traffic"});
        config.capture.traffic = capture->flag("traffic").value_or(config.capture.traffic);
        config.capture.uplinks = capture->texts("uplinks");
        config.capture.max_rows = capture->integer("max_rows", 64, 1 << 20).value_or(config.capture.max_rows);
    }
}

}  // namespace inquest
