#pragma once

#include "module/module.h"

namespace inquest {

// All the subjects of this binary, as one module.
const Module& product();

}  // namespace inquest
