#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace inquest {

// IPv4 is stored as ::ffff:a.b.c.d, so one type serves both families.
struct Address {
    std::array<std::uint8_t, 16> bytes{};

    // `data` holds 4 or 16 bytes in network order.
    static Address from_bytes(const void* data, std::size_t size);
    static std::optional<Address> parse(std::string_view text);

    bool is_v4() const;
    bool is_loopback() const;
    bool is_multicast() const { return is_v4() ? bytes[12] >> 4 == 0xe : bytes[0] == 0xff; }
    std::string text() const;
    auto operator<=>(const Address&) const = default;
};

// Whether the text is a multicast address.
bool is_group(std::string_view address);

struct Prefix {
    Address address;
    unsigned bits = 128;  // Of the 128: an IPv4 /24 has 120.

    // "10.5.1.0/24", or one address. Anything else is bad input.
    static Prefix parse(std::string_view text);

    // The prefix of this length that holds `address`.
    static Prefix around(Address address, unsigned bits);

    bool contains(const Address& other) const { return around(other, bits).address == address; }
    std::string text() const;
    auto operator<=>(const Prefix&) const = default;
};

}  // namespace inquest
