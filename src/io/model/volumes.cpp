#include "io/model/volumes.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "core/own_host.h"

namespace inquest::io {

// LVM joins a group and a volume with a hyphen, and doubles those within them. A third part names an inner layer.
std::optional<std::string> logical_volume(const std::string& mapped_name) {
    const auto path = replaced(mapped_name, {{"--", "\n"}, {"-", "/"}, {"\n", "-"}});
    return std::ranges::count(path, '/') == 1 ? std::optional("/dev/" + path) : std::nullopt;
}

Condition sharing(const std::string& server) {
    Condition condition{"server", server};
    for (const auto disk :
         is_local_disk(server) ? split(server, kDiskSeparator.front()) : std::vector<std::string_view>{}) {
        condition.alternatives.push_back(fmt::format("*{}", disk));
        condition.alternatives.push_back(fmt::format("*{}{}*", disk, kDiskSeparator));
    }
    return condition;
}

}  // namespace inquest::io
