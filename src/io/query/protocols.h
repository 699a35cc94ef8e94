// The one view through which queries, rules and metrics see storage, whatever its protocol.
#pragma once

#include "core/config.h"
#include "core/dataset.h"
#include "io/model/shapes.h"

namespace inquest::io {

// The sources of the coverage of the requests, and of the connections.
std::string_view source();
std::string_view connection_source();

// A part of a latency is trouble from this length on, even if it is usual.
double backstop_ns(const Config& config);

// The protocol of all requests that are watched.
constexpr std::string_view kProtocol = "nfs";

const Dataset& requests();
const Dataset& slowest();
const Dataset& connections();

}  // namespace inquest::io
