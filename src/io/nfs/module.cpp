#include "io/nfs/module.h"

#include "io/nfs/datasets.h"
#include "io/nfs/nfs_source.h"
#include "traffic/model/settings.h"

namespace inquest {
namespace {

std::vector<SourceMaker> nfs_sources(const Config& config, const SourcePlan& plan) {
    if (!plan.capture) {
        return {};
    }
    const bool is_only_capture = !config.get<CaptureConfig>().traffic;
    return {{std::string(nfs::kSource), config.fingerprint({"nfs", "rpc"}),
             [storage = config.get<StorageConfig>(), cgroup = plan.cgroup] { return make_nfs_source(storage, cgroup); },
             is_only_capture}};
}

Checks nfs_checks(const Config& /*config*/, const SourcePlan& plan) {
    return plan.capture ? Checks{check_nfs(plan.cgroup)} : Checks{};
}

}  // namespace

Module nfs_module() {
    return {.datasets = {&nfs::requests(), &nfs::slow_requests(), &nfs::connections()},
            .sections = {nfs_sections()},
            .sources = {nfs_sources},
            .checks = {nfs_checks}};
}

}  // namespace inquest
