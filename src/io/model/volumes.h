// The names of block devices.
#pragma once

#include <optional>
#include <string>

#include "core/condition.h"

namespace inquest::io {

// Joins the disks in the `server` of a volume that spans several.
constexpr std::string_view kDiskSeparator = "+";

// "/dev/vg/home" for "vg-home". Nothing for the name of one of LVM's inner layers, or one that is not LVM's.
std::optional<std::string> logical_volume(const std::string& mapped_name);

// Accepts that server, and for disks every other that has one of them.
Condition sharing(const std::string& server);

}  // namespace inquest::io
