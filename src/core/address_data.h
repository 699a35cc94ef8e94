#pragma once

#include "core/dataset.h"

// The `address` and `site` that a host has on the network, which NAT gives to its containers too. Measure: seconds.
namespace inquest::addresses {

const Dataset& dataset();

}  // namespace inquest::addresses
