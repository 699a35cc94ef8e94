#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "base/periodic.h"

namespace inquest {

// Hangs up on connections that pass their deadline. libmicrohttpd only notices silence, so a client that sends a
// byte now and then could hold its connection for ever.
class Deadlines {
public:
    Deadlines();

    void set(int socket, std::int64_t from_now_ns);
    void extend(int socket, std::int64_t by_ns);

    // Must come before the socket is closed, since its number is then reused.
    void clear(int socket);

private:
    void hang_up_on_the_late();

    std::mutex mutex_;
    std::map<int, std::int64_t> due_ns_;
    Periodic watch_;
};

}  // namespace inquest
