#include "io/model/settings.h"

namespace inquest {
namespace {

void read_storage(const Section& file, Config& config) {
    auto& storage = config.edit<StorageConfig>();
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

}  // namespace

SectionReader nfs_sections() {
    return {{"nfs", "rpc"}, read_storage};
}

}  // namespace inquest
