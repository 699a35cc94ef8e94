#pragma once

#include <string_view>

namespace inquest {

std::string_view version();

// The short hash of the commit that was built, with "-dirty" if files had been changed; else "unknown".
std::string_view commit();

}  // namespace inquest
