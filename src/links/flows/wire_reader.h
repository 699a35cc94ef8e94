#pragma once

#include <cstdint>
#include <string_view>

#include "base/address.h"
#include "base/error.h"

namespace inquest::flows {

inline std::uint64_t big_endian(std::string_view bytes) {
    std::uint64_t value = 0;
    for (const char byte : bytes) {
        value = value << 8 | static_cast<unsigned char>(byte);
    }
    return value;
}

// Fields in network order. Running past the end is bad input.
class WireReader {
public:
    explicit WireReader(std::string_view bytes) : rest_(bytes) {}

    std::string_view take(std::size_t size) {
        if (size > rest_.size()) {
            throw bad_input("a length runs past the end of the datagram");
        }
        const auto taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }

    std::uint8_t u8() { return big_endian(take(1)); }
    std::uint16_t u16() { return big_endian(take(2)); }
    std::uint32_t u32() { return big_endian(take(4)); }
    Address address(std::size_t size) { return Address::from_bytes(take(size).data(), size); }

    std::size_t left() const { return rest_.size(); }
    bool only_padding_is_left() const { return rest_.find_first_not_of('\0') == std::string_view::npos; }

private:
    std::string_view rest_;
};

}  // namespace inquest::flows
