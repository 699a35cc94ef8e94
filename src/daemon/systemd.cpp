#include "daemon/systemd.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/handle.h"

namespace inquest {

// sd_notify(3) is one datagram, which is not worth a library. A leading @ means an abstract socket.
void tell_systemd(std::string_view state) {
    const char* const path = std::getenv("NOTIFY_SOCKET");
    sockaddr_un address{.sun_family = AF_UNIX};
    const auto length = path != nullptr ? std::strlen(path) : 0;
    if (length == 0 || length >= sizeof address.sun_path) {
        return;
    }
    std::copy_n(path, length, address.sun_path);
    address.sun_path[0] = path[0] == '@' ? '\0' : path[0];
    const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    ::sendto(socket.get(), state.data(), state.size(), MSG_NOSIGNAL | MSG_DONTWAIT,
             reinterpret_cast<const sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + length);
}

}  // namespace inquest
