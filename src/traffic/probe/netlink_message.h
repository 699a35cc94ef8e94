// Asks the kernel for a dump over netlink, and reads the attributes of its answers.
#pragma once

#include <libmnl/libmnl.h>

#include <array>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "base/address.h"

namespace inquest::netlink {

// A message's attributes by type. Absent ones read as 0 or empty.
class Attributes {
public:
    explicit Attributes(std::string_view payload);

    bool has(int type) const { return slots_[type] != nullptr; }
    std::string_view bytes(int type) const;
    std::string text(int type) const { return std::string(bytes(type).substr(0, bytes(type).find('\0'))); }
    Attributes nested(int type) const { return Attributes(bytes(type)); }

    // The items of an attribute that is a list.
    std::vector<Attributes> list(int type) const;

    template <class T>
    T as(int type) const {
        T value{};
        bytes(type).copy(reinterpret_cast<char*>(&value), sizeof value);
        return value;
    }

private:
    std::array<const nlattr*, 64> slots_{};
};

class Request {
public:
    explicit Request(std::uint16_t type);

    template <class Header>
    Request(std::uint16_t type, const Header& header) : Request(type) {
        std::memcpy(mnl_nlmsg_put_extra_header(message(), sizeof header), &header, sizeof header);
    }

    // In place of a dump of all.
    Request& for_one() {
        message()->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
        return *this;
    }

    nlmsghdr* message() { return reinterpret_cast<nlmsghdr*>(buffer_.data()); }

private:
    alignas(nlmsghdr) std::array<char, 256> buffer_{};
};

// Calls `take` with each answer's payload. Some answers hold keys, so none is left in memory.
void dump_payloads(int bus, Request request, const std::function<void(std::string_view)>& take);

template <class Header>
void dump(int bus, const Request& request, auto take) {
    dump_payloads(bus, request, [&](std::string_view payload) {
        if (Header header; payload.size() >= MNL_ALIGN(sizeof header)) {
            payload.copy(reinterpret_cast<char*>(&header), sizeof header);
            take(header, Attributes(payload.substr(MNL_ALIGN(sizeof header))));
        }
    });
}

Address family_address(int family, std::string_view bytes);

}  // namespace inquest::netlink
