#include "app/sources.h"

#include "model/storage_data.h"
#include "sources/nfs/nfs_source.h"

namespace inquest {

Ticker make_ticker([[maybe_unused]] const Config& config, [[maybe_unused]] const SourcePlan& plan) {
    std::vector<SourceMaker> makers;
    std::vector<Ticker::Adjust> adjustments;
    if (plan.capture) {
        // After the traffic source, whose rows it corrects.
        makers.push_back({std::string(nfs::kSource), [storage = config.storage, cgroup = plan.cgroup] {
                              return make_nfs_source(storage, cgroup);
                          }});
    }
    return Ticker(std::move(makers), std::move(adjustments));
}

Checks check_sources([[maybe_unused]] const Config& config, [[maybe_unused]] const SourcePlan& plan) {
    Checks checks;
    if (plan.capture) {
        checks.push_back(check_nfs(plan.cgroup));
    }
    return checks;
}

}  // namespace inquest
