#pragma once

#include "core/dataset.h"

namespace inquest {

const std::vector<const Dataset*>& all_datasets();

// Null for a name that this release does not know.
const Dataset* find_dataset(std::string_view name);

}  // namespace inquest
