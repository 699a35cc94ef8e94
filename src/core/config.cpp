#include "core/config.h"

namespace inquest {

std::string Config::fingerprint(std::initializer_list<const char*> keys) const {
    std::string all;
    for (const char* key : keys) {
        const auto found = fingerprints.find(key);
        all += found == fingerprints.end() ? "" : found->second;
    }
    // Each of thousands of switches keeps a copy.
    return std::to_string(std::hash<std::string>{}(all));
}

}  // namespace inquest
