#pragma once

#include "module/module.h"

namespace inquest {

// Block devices, also over iSCSI and NVMe over TCP.
Module block_module();

}  // namespace inquest
