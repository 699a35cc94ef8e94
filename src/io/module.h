#pragma once

#include "module/module.h"

namespace inquest {

// Why storage is slow, and for whom, whatever its protocol.
Module io_module();

}  // namespace inquest
