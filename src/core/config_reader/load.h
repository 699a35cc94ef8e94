#pragma once

#include <string>

#include "core/config.h"

namespace inquest {

constexpr const char* kDefaultConfigPath = "/etc/inquest/inquest.toml";

Config parse_config(std::string_view text, const std::string& path);

// Without a path: the default file if there is one, else the defaults.
Config load_config(const std::string& path);

}  // namespace inquest
