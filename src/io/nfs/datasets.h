#pragma once

#include "core/dataset.h"
#include "io/model/shapes.h"

namespace inquest::nfs {

constexpr std::string_view kSource = "nfs";
constexpr std::string_view kRpcSource = "rpc";

const Dataset& requests();
const Dataset& slow_requests();
const Dataset& connections();

}  // namespace inquest::nfs
