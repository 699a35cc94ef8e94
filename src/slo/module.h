#pragma once

#include "module/module.h"

namespace inquest {

// Objectives of storage and of links.
Module slo_module();

}  // namespace inquest
