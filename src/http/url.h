#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/address.h"

namespace inquest {

// Headers, or the arguments of a URL.
using NamedValues = std::vector<std::pair<std::string, std::string>>;

// A link carries a token as /token/TOKEN/PATH. A cookie would not do: browsers send it to every port of the host.
constexpr std::string_view kTokenPath = "/token/";

struct Url {
    bool tls = false;
    std::string host;              // Without the brackets of an IPv6 address.
    std::string shown;             // For messages: without user, password, token and arguments, which may be secrets.
    bool has_credentials = false;  // A user, a password, a token, or an argument that is named like a secret.

    // Anything but an http or https URL is bad input.
    static Url parse(const std::string& text);
};

// A path, which begins with a slash, below a URL that a user gave.
std::string url_below(std::string_view base, std::string_view path);

// "a=1&b=x%20y".
std::string encode_arguments(const NamedValues& arguments);

// "localhost", or a loopback address. No name is looked up.
bool is_loopback_name(std::string_view host);

struct ListenAddress {
    Address address;
    std::uint16_t port = 0;  // 0 lets the kernel choose.

    // "127.0.0.1:9470", "[::]:9470" or "localhost:9470". A port alone, or ":9470", is on loopback.
    static ListenAddress parse(std::string_view text);

    std::string text() const;
};

}  // namespace inquest
