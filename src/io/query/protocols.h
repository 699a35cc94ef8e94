// The one view through which queries, rules and metrics see storage, whatever its protocol.
#pragma once

#include "core/dataset.h"
#include "io/model/shapes.h"

namespace inquest::io {

// The sources of the coverage of the requests, and of the connections.
std::string_view source();
std::string_view connection_source();

const Dataset& requests();
const Dataset& slowest();
const Dataset& connections();

}  // namespace inquest::io
