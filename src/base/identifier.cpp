#include "base/identifier.h"

#include <unistd.h>

#include <fmt/core.h>

#include "base/error.h"

namespace inquest {

std::string random_id() {
    std::uint64_t bits = 0;
    if (::getentropy(&bits, sizeof bits) != 0) {
        throw system_error("draw a random number");
    }
    return fmt::format("{:016x}", bits);
}

std::uint64_t stable_hash(std::string_view text) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const unsigned char byte : text) {
        hash = (hash ^ byte) * 0x100000001b3;
    }
    return hash;
}

}  // namespace inquest
