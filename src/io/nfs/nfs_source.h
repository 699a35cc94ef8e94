#pragma once

#include <memory>
#include <string>

#include "core/checkup.h"
#include "core/source.h"
#include "io/model/settings.h"

namespace inquest {

// Fills the storage datasets, once the kernel has an RPC client.
// `cgroup` is a directory, or empty for the whole host.
std::unique_ptr<ReloadableSource> make_nfs_source(const StorageConfig& config, const std::string& cgroup);

// Loads the probe for a moment if there is anything to attach it to.
Checks check_nfs(const std::string& cgroup);

}  // namespace inquest
