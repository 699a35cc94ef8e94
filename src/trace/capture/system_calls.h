#pragma once

#include <cstdint>
#include <string>

namespace inquest::trace {

// For a number as the follower reports it: "read()". The brackets keep it apart from a kernel function of the same
// name.
std::string system_call_name(std::uint64_t number);

}  // namespace inquest::trace
