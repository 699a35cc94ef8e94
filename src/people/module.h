#pragma once

#include "module/module.h"

namespace inquest {

// What one job did, where work would better run, and the search for names.
Module people_module();

}  // namespace inquest
