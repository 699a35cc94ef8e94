#include "core/catalog.h"

#include <algorithm>

#include "base/error.h"
#include "core/address_data.h"
#include "core/agents.h"
#include "core/health_data.h"
#include "core/job_data.h"

namespace inquest {

Catalog::Catalog()
    : datasets_{&aliases::dataset(),   &losses::dataset(), &clocks::dataset(),
                &addresses::dataset(), &jobs::dataset(),   &memberships::dataset()} {}

void Catalog::add(const Dataset& dataset) {
    if (find(dataset.name) != nullptr) {
        throw Error("two datasets are called '" + dataset.name + "'");
    }
    datasets_.push_back(&dataset);
}

const Dataset* Catalog::find(std::string_view name) const {
    const auto found = std::ranges::find(datasets_, name, &Dataset::name);
    return found == datasets_.end() ? nullptr : *found;
}

}  // namespace inquest
