#pragma once

#include <any>
#include <map>
#include <string>
#include <typeindex>
#include <vector>

namespace inquest {

// The settings that the configuration file gave, each under its own type. A part declares its settings struct, and
// knows no other part's.
class Config {
public:
    // The defaults, if the file said nothing.
    template <class Settings>
    const Settings& get() const {
        static const Settings defaults{};
        const auto found = settings_.find(typeid(Settings));
        return found == settings_.end() ? defaults : std::any_cast<const Settings&>(found->second);
    }

    template <class Settings>
    Settings& edit() {
        return std::any_cast<Settings&>(settings_.try_emplace(typeid(Settings), Settings{}).first->second);
    }

    // Changes when one of these top-level keys does, or a file that it names.
    std::string fingerprint(std::initializer_list<const char*> keys) const;

    std::map<std::string, std::string> fingerprints;  // By top-level key.

private:
    std::map<std::type_index, std::any> settings_;
};

}  // namespace inquest
