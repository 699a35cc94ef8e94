#include "io/nfs/module.h"

#include "io/model/datasets.h"
#include "io/model/protocols.h"
#include "io/nfs/nfs_source.h"
#include "traffic/model/settings.h"

namespace inquest {
namespace {

std::vector<SourceMaker> nfs_sources(const Config& config, const SourcePlan& plan) {
    if (!plan.capture) {
        return {};
    }
    return {{.name = std::string(io::kNfs),
             .settings = config.fingerprint({"nfs", "rpc"}),
             .make = [storage = config.get<StorageConfig>(),
                      cgroup = plan.cgroup] { return make_nfs_source(storage, cgroup); },
             .essential = !config.get<CaptureConfig>().traffic,
             .covers = {std::string(io::kNfs), std::string(io::kRpcSource)}}};
}

Checks nfs_checks(const Config& /*config*/, const SourcePlan& plan) {
    return plan.capture ? check_nfs(plan.cgroup) : Checks{};
}

}  // namespace

Module nfs_module() {
    return {.datasets = {&io::nfs_requests(), &io::nfs_slowest()},
            .sections = {nfs_sections()},
            .sources = {nfs_sources},
            .checks = {nfs_checks}};
}

}  // namespace inquest
