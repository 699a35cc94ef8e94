#include "product/modules.h"

#include "daemon/module.h"
#include "fleet/module.h"
#include "io/block/module.h"
#include "io/libnfs/module.h"
#include "io/model/protocols.h"
#include "io/module.h"
#include "io/nfs/module.h"
#include "links/module.h"
#include "links/query/links.h"
#include "people/finding_owners.h"
#include "people/module.h"
#include "slo/module.h"
#include "teams/teams.h"
#include "teams/tenants.h"
#include "traffic/model/datasets.h"
#include "traffic/model/settings.h"
#include "traffic/module.h"

namespace inquest {

const Module& product() {
    // The order is that of the help, and of the rules in a round. A module's settings may refer to those above it.
    static const Module all = combine({
        {.sections = {tenant_section(), team_section()}},
        daemon_module(),
        fleet_module({std::string(traffic::kSource), std::string(io::kNfs)}, add_owner_names),
        traffic_module(who_on_link),
        links_module(),
        block_module(),  // Before NFS, which asks it who used a loop device.
        nfs_module(),
        libnfs_module(),
        {.sections = {capture_section()}},
        io_module(),
        slo_module(),
        people_module(),
    });
    return all;
}

}  // namespace inquest
