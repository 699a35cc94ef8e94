#pragma once

#include <vector>

#include "core/dataset.h"

namespace inquest {

// The datasets that a store or the protocol may meet.
class Catalog {
public:
    // Those of the core: late names, losses, clocks, addresses, jobs and memberships.
    Catalog();

    // It must outlive the catalog. Two datasets cannot have one name.
    void add(const Dataset& dataset);

    // Null for a name that this release does not know.
    const Dataset* find(std::string_view name) const;

    const std::vector<const Dataset*>& all() const { return datasets_; }

private:
    std::vector<const Dataset*> datasets_;
};

}  // namespace inquest
