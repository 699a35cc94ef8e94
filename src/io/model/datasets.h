#pragma once

#include "core/dataset.h"
#include "io/model/shapes.h"

namespace inquest::io {

constexpr std::string_view kProtocolField = "protocol";

// As in connections(), where the owner has one to itself.
constexpr std::string_view kConnectionField = "connection";

// The kernel's NFS client has datasets of its own, which lack those two keys.
const Dataset& nfs_requests();
const Dataset& nfs_slowest();

// All other protocols are stored in these. Through `select_requests`, they hold NFS too.
const Dataset& requests();
const Dataset& slowest();

// The calls that carry a protocol's requests have its name as their `program`.
const Dataset& connections();

}  // namespace inquest::io
