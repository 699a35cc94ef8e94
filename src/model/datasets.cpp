#include "model/datasets.h"

#include "model/agents.h"
#include "model/finding_data.h"
#include "model/health_data.h"
#include "model/link_data.h"
#include "model/storage_data.h"
#include "model/traffic_data.h"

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
