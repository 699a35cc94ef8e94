#include "core/config_reader/load.h"

#include <unistd.h>

#include "base/file.h"
#include "core/config_reader/names.h"

namespace inquest {

Config parse_config(std::string_view text, const std::string& path) {
    const auto file = Section::parse(text, path);
    file.allow(
        {"sites", "capture", "hub", "store", "switch", "link", "service", "nfs", "rpc", "tenant", "sla", "alert"});
    Config config;
    read_sites(file, config);
    read_capture(file, config);
    read_hub(file, config);
    read_store(file, config);
    read_switches(file, config);
    read_links(file, config);
    read_services(file, config);
    read_storage(file, config);
    read_tenants(file, config);
    read_slas(file, config);
    read_alerts(file, config);
    for (const auto& key : file.keys()) {
        config.fingerprints[key] = file.fingerprint(key);
    }
    return config;
}

Config load_config(const std::string& path) {
    constexpr std::size_t kMaxConfigBytes = 1'000'000;
    if (path.empty() && ::access(kDefaultConfigPath, F_OK) != 0) {
        return {};
    }
    const std::string chosen = path.empty() ? kDefaultConfigPath : path;
    return parse_config(read_file(chosen, kMaxConfigBytes), chosen);
}

}  // namespace inquest
