#pragma once

#include <cstdint>
#include <string>

namespace inquest::trace {

// "read()". The brackets keep it apart from a kernel function of the same name.
std::string system_call_name(std::uint64_t number);

}  // namespace inquest::trace
