#pragma once

#include <string>
#include <string_view>

namespace inquest {

// Refuses, before it is parsed, TOML that would crash the parser or fill a screen with one message.
void check_toml_bounds(std::string_view text, const std::string& path);

}  // namespace inquest
