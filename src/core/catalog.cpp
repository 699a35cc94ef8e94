#include "core/catalog.h"

#include "core/agents.h"
#include "fleet/finding_data.h"
#include "core/health_data.h"
#include "links/model/datasets.h"
#include "io/nfs/datasets.h"
#include "traffic/model/datasets.h"

namespace inquest {

const std::vector<const Dataset*>& all_datasets() {
    static const std::vector<const Dataset*> all{
        &traffic::dataset(),  &interfaces::dataset(), &addresses::dataset(),     &aliases::dataset(),
        &losses::dataset(),   &nfs::dataset(),        &slow_requests::dataset(), &rpc::dataset(),
        &switches::dataset(), &services::dataset(),   &clocks::dataset(),        &finding_reports::dataset(),
    };
    return all;
}

const Dataset* find_dataset(std::string_view name) {
    for (const auto* dataset : all_datasets()) {
        if (dataset->name == name) {
            return dataset;
        }
    }
    return nullptr;
}

}  // namespace inquest
