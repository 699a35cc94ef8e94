#pragma once

#include "module/module.h"

namespace inquest {

// NFS from user space, as QEMU speaks it.
Module libnfs_module();

}  // namespace inquest
