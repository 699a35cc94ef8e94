#include "core/config_reader/names.h"

namespace inquest {

void read_storage(const Section& file, Config& config) {
    auto& storage = config.storage;
    if (const auto nfs = file.section("nfs")) {
        nfs->allow({"slow"});
        storage.slow_request_ns = nfs->duration_ns("slow").value_or(storage.slow_request_ns);
    }
    if (const auto rpc = file.section("rpc")) {
        rpc->allow({"slow", "probe", "probe_every"});
        storage.slow_part_ns = rpc->duration_ns("slow").value_or(storage.slow_part_ns);
        storage.probe = rpc->flag("probe").value_or(storage.probe);
        storage.probe_every_ns = rpc->duration_ns("probe_every", kNsPerSecond).value_or(storage.probe_every_ns);
    }
}

void read_tenants(const Section& file, Config& config) {
    for (const auto& section : file.sections("tenant")) {
        section.allow({"name", "match"});
        config.tenants.push_back({.name = printable(section.required_text("name")),
                                  .match = section.match("match", {"job", "user", "uid", "program", "mount", "path"})});
    }
}

}  // namespace inquest
