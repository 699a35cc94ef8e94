#pragma once

#include "module/module.h"

namespace inquest {

// The kernel's NFS and RPC clients.
Module nfs_module();

}  // namespace inquest
