#pragma once

#include "core/dataset.h"

// Names that came too late for the rows that needed them: in `field`, `provisional` stands for `name`.
namespace inquest::aliases {

const Dataset& dataset();

}  // namespace inquest::aliases

// What a `source` could not do in full. `what` reads after the `count`: "packets lost detail".
namespace inquest::losses {

// The source of what a hub could not keep.
constexpr std::string_view kHubSource = "hub";

const Dataset& dataset();

}  // namespace inquest::losses
