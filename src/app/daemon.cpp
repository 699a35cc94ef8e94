#include "app/daemon.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>
#include <cstring>

#include "app/options.h"
#include "base/text.h"

namespace inquest {
namespace {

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
    ::sendto(socket.get(), state.data(), state.size(), MSG_NOSIGNAL, reinterpret_cast<const sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + length);
}

}  // namespace

void run_until_stopped(Signals& signals, const Arguments& arguments, RunningSources& sources,
                       const DaemonSteps& steps) {
    tell_systemd("READY=1");
    for (auto event = sources.wait(signals); event != Signals::Event::stop; event = sources.wait(signals)) {
        if (event == Signals::Event::timeout) {
            steps.take_frames(sources.tick());
            continue;
        }
        try {
            steps.reconfigure(config_from(arguments));
            log_info("reloaded the configuration");
            tell_systemd("STATUS=");
        } catch (const std::exception& error) {
            log_error(error);
            log_warning("keeping the old configuration");
            tell_systemd("STATUS=keeping the old configuration: " + printable(error.what()));
        }
    }
    steps.take_frames(sources.tick(true));
}

}  // namespace inquest
