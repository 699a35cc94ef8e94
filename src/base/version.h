#pragma once

#include <string_view>

namespace inquest {

std::string_view version();

}  // namespace inquest
