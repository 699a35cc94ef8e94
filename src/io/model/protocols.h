// The storage protocols, and the names under which agents vouch for them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/frame.h"

namespace inquest::io {

// The kernel's NFS client. It is also the source of that protocol's coverage.
constexpr std::string_view kNfs = "nfs";
constexpr std::string_view kRpcSource = "rpc";

// Stored as a problem of kNfs, although no request can have been missed.
constexpr std::string_view kNoNfsClient = "the kernel has no NFS client loaded";

// Those of this build. Each adds itself while a configuration file is read.
struct Protocols {
    std::vector<std::string> names{std::string(kNfs)};
};

// "io:block".
std::string source_of(std::string_view protocol);

// Nothing for a source that is no storage protocol's.
std::optional<std::string> protocol_of(std::string_view source);

}  // namespace inquest::io
