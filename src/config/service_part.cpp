#include "config/parts.h"

namespace inquest {

void read_services(const Section& file, Config& config) {
    for (const auto& section : file.sections("service")) {
        section.allow({"name", "match", "metrics"});
        ServiceConfig service{.name = unique_name(section, config.services)};
        service.match = section.match("match", {"uid", "user", "program", "job"});
        if (const auto metrics = section.section("metrics")) {
            metrics->allow({"url", "counter", "user_label", "every"});
            service.metrics = {.url = metrics->required_text("url"),
                               .counter = metrics->required_text("counter"),
                               .user_label = metrics->required_text("user_label"),
                               .every_ns = metrics->duration_ns("every", kNsPerSecond / 10).value_or(kNsPerSecond)};
        }
        config.services.push_back(std::move(service));
    }
}

}  // namespace inquest
