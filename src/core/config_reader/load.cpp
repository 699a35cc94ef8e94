#include "core/config_reader/load.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/file.h"
#include "core/sites.h"

namespace inquest {
namespace {

void read_sites(const Section& file, Sites& all) {
    const auto sites = file.section("sites");
    if (!sites) {
        return;
    }
    for (const auto& name : sites->keys()) {
        if (name.empty() || name != printable(name) || name.find(':') != std::string::npos || name[0] == '(') {
            throw sites->error(name, fmt::format("'{}' cannot be the name of a site", name),
                               "use a name with no colon that does not start with a bracket");
        }
        sites->each_text(name, [&](const std::string& text) { all.add(name, Prefix::parse(text)); });
        if (!all.has(name)) {
            throw sites->error(name, fmt::format("the site '{}' has no prefix", name));
        }
    }
}

}  // namespace

Config parse_config(std::span<const SectionReader> readers, std::string_view text, const std::string& path) {
    const auto file = Section::parse(text, path);
    std::vector<std::string> known{"sites"};
    for (const auto& reader : readers) {
        known.insert(known.end(), reader.keys.begin(), reader.keys.end());
    }
    file.allow(known);
    Config config;
    read_sites(file, config.edit<Sites>());
    for (const auto& reader : readers) {
        reader.read(file, config);
    }
    for (const auto& key : file.keys()) {
        config.fingerprints[key] = file.fingerprint(key);
    }
    return config;
}

Config load_config(std::span<const SectionReader> readers, const std::string& path) {
    constexpr std::size_t kMaxConfigBytes = 1'000'000;
    if (path.empty() && ::access(kDefaultConfigPath, F_OK) != 0) {
        return {};
    }
    const std::string chosen = path.empty() ? kDefaultConfigPath : path;
    return parse_config(readers, read_file(chosen, kMaxConfigBytes), chosen);
}

}  // namespace inquest
