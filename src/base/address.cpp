#include "base/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace inquest {
namespace {

constexpr std::array<std::uint8_t, 12> kMappedV4{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr unsigned kMappedV4Bits = 96;

}  // namespace

Address Address::from_bytes(const void* data, std::size_t size) {
    Address address;
    std::copy(kMappedV4.begin(), kMappedV4.end(), address.bytes.begin());
    std::memcpy(address.bytes.data() + (size == 4 ? 12 : 0), data, size == 4 ? 4 : 16);
    return address;
}

std::optional<Address> Address::parse(std::string_view text) {
    const bool v6 = text.find(':') != std::string_view::npos;
    std::array<std::uint8_t, 16> parsed{};
    if (text.find('\0') != std::string_view::npos ||
        ::inet_pton(v6 ? AF_INET6 : AF_INET, std::string(text).c_str(), parsed.data()) != 1) {
        return std::nullopt;
    }
    return from_bytes(parsed.data(), v6 ? 16 : 4);
}

bool Address::is_v4() const {
    return std::equal(kMappedV4.begin(), kMappedV4.end(), bytes.begin());
}

bool Address::is_loopback() const {
    return is_v4() ? bytes[12] == 127 : std::memcmp(bytes.data(), &in6addr_loopback, 16) == 0;
}

std::string Address::text() const {
    std::array<char, INET6_ADDRSTRLEN> buffer{};
    if (!is_v4()) {
        return ::inet_ntop(AF_INET6, bytes.data(), buffer.data(), buffer.size());
    }
    // inet_ntop goes through sprintf, which shows in the cost of a tick.
    char* end = buffer.data();
    for (std::size_t i = 12; i < 16; ++i) {
        end = std::to_chars(end, end + 3, bytes[i]).ptr;
        *end++ = '.';
    }
    return {buffer.data(), end - 1};
}

Prefix Prefix::around(Address address, unsigned bits) {
    for (unsigned i = bits / 8; i < 16; ++i) {
        address.bytes[i] &= i == bits / 8 ? 0xff00U >> bits % 8 : 0;
    }
    return {address, bits};
}

Prefix Prefix::parse(std::string_view text) {
    const auto parts = split(trim(text), '/');
    const auto address = Address::parse(parts[0]);
    if (!address || parts.size() > 2) {
        throw bad_input(fmt::format("'{}' is not an address prefix", text), "write it as 10.5.1.0/24 or fd00:5:1::/64");
    }
    const unsigned skipped = parts[0].find(':') == std::string_view::npos ? kMappedV4Bits : 0;
    const auto length = parts.size() == 2 ? parse_number<unsigned>(parts[1]) : 128 - skipped;
    if (!length || *length > 128 - skipped) {
        throw bad_input(fmt::format("the length of the prefix '{}' must be from 0 to {}", text, 128 - skipped));
    }
    const auto prefix = around(*address, *length + skipped);
    if (prefix.address != *address) {
        throw bad_input(fmt::format("the prefix '{}' has bits set past its length", text),
                        fmt::format("write {} for the network, or {} for the one host", prefix.text(), parts[0]));
    }
    return prefix;
}

std::string Prefix::text() const {
    return fmt::format("{}/{}", address.text(), address.is_v4() ? bits - kMappedV4Bits : bits);
}

bool is_group(std::string_view address) {
    const auto parsed = address.starts_with('2') || address.starts_with("ff") ? Address::parse(address) : std::nullopt;
    return parsed && parsed->is_multicast();
}

}  // namespace inquest
