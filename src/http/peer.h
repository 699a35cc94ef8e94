// Who is at the other end of a connection on loopback.
#pragma once

#include <sys/types.h>

#include <optional>

#include "base/address.h"

namespace inquest {

struct Peer {
    Address address;

    // The owner of its socket. Unknown off loopback, in another network namespace, and once it has closed the socket.
    std::optional<uid_t> uid;
};

// Of a connected TCP socket.
Peer peer_of(int socket);

}  // namespace inquest
