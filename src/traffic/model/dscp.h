#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace inquest::traffic {

constexpr std::uint8_t kDscpCount = 64;

// "cs1", "af21", "ef", or else the number.
std::string_view dscp_name(std::uint8_t dscp);

// A name in any case, or a number. "default", "df" and "be" are 0, and "le" is 1.
std::optional<std::uint8_t> parse_dscp(std::string_view text);

}  // namespace inquest::traffic
