#include "product/modules.h"

#include "daemon/module.h"
#include "fleet/module.h"
#include "io/module.h"
#include "io/nfs/datasets.h"
#include "io/nfs/module.h"
#include "links/module.h"
#include "links/query/links.h"
#include "slo/module.h"
#include "traffic/model/datasets.h"
#include "traffic/module.h"

namespace inquest {

const Module& product() {
    // The order is that of the help, and of the rules in a round. A module's settings may refer to those above it.
    static const Module all = combine({
        daemon_module(),
        fleet_module({std::string(traffic::kSource), std::string(nfs::kSource)}),
        traffic_module(who_on_link),
        links_module(),
        nfs_module(),
        io_module(),
        slo_module(),
    });
    return all;
}

}  // namespace inquest
