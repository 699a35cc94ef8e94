#pragma once

#include "module/module.h"

namespace inquest {

// What one job did, and where work would better run.
Module people_module();

}  // namespace inquest
