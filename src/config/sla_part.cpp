#include "config/parts.h"

namespace inquest {

void read_slas(const Section& file, Config& config) {
    for (const auto& section : file.sections("sla")) {
        section.allow({"name", "match", "p99", "max_iops", "window"});
        SlaConfig sla{.name = unique_name(section, config.slas)};
        sla.match = section.match("match", {"tenant"});
        sla.p99_ns = section.duration_ns("p99");
        sla.max_iops = section.number("max_iops", 0, 1e12);
        sla.window = section.duration_ns("window", kNsPerSecond).value_or(kMinute * kNsPerSecond) / kNsPerSecond;
        config.slas.push_back(std::move(sla));
    }
}

}  // namespace inquest
