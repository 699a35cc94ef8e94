#pragma once

#include <string_view>

namespace inquest {

inline bool is_local_disk(std::string_view server) {
    return server.starts_with("/dev/");
}

// A disk, or a server on a loopback address, is another one for each host.
inline bool is_on_own_host(std::string_view server) {
    return is_local_disk(server) || server.starts_with("127.") || server.starts_with("[::1]") || server == "::1";
}

}  // namespace inquest
