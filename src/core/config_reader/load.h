#pragma once

#include <span>

#include "core/config.h"
#include "core/config_reader/section.h"

namespace inquest {

constexpr const char* kDefaultConfigPath = "/etc/inquest/inquest.toml";

// Reads some of the file's top-level keys. It may check names against the settings of the readers before it.
struct SectionReader {
    std::vector<std::string> keys;
    void (*read)(const Section& file, Config& config);
};

// [sites] is read first, into `Sites`. A key that no reader takes is bad input.
Config parse_config(std::span<const SectionReader> readers, std::string_view text, const std::string& path);

// Without a path: the default file if there is one, else the defaults.
Config load_config(std::span<const SectionReader> readers, const std::string& path);

}  // namespace inquest
