#include "traffic/probe/netlink_message.h"

#include "base/error.h"
#include "base/handle.h"

namespace inquest::netlink {
namespace {

std::string_view payload_of(const nlattr* attribute) {
    return {static_cast<const char*>(mnl_attr_get_payload(attribute)), mnl_attr_get_payload_len(attribute)};
}

void for_each_attribute(std::string_view payload, auto take) {
    const char* end = payload.data() + payload.size();
    for (const auto* attribute = reinterpret_cast<const nlattr*>(payload.data());
         mnl_attr_ok(attribute, static_cast<int>(end - reinterpret_cast<const char*>(attribute)));
         attribute = mnl_attr_next(attribute)) {
        take(attribute);
    }
}

struct AnswerBuffer {
    alignas(nlmsghdr) std::array<char, 32768> bytes;

    AnswerBuffer() = default;
    AnswerBuffer(const AnswerBuffer&) = delete;
    ~AnswerBuffer() { ::explicit_bzero(bytes.data(), bytes.size()); }
};

}  // namespace

Attributes::Attributes(std::string_view payload) {
    for_each_attribute(payload, [&](const nlattr* attribute) {
        if (mnl_attr_get_type(attribute) < slots_.size()) {
            slots_[mnl_attr_get_type(attribute)] = attribute;
        }
    });
}

std::string_view Attributes::bytes(int type) const {
    return has(type) ? payload_of(slots_[type]) : std::string_view{};
}

std::vector<Attributes> Attributes::list(int type) const {
    std::vector<Attributes> items;
    for_each_attribute(bytes(type), [&](const nlattr* item) { items.emplace_back(payload_of(item)); });
    return items;
}

Request::Request(std::uint16_t type) {
    nlmsghdr* request = mnl_nlmsg_put_header(buffer_.data());
    request->nlmsg_type = type;
    request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
}

void dump_payloads(int bus, Request request, const std::function<void(std::string_view)>& take) {
    const Handle<mnl_socket, mnl_socket_close> socket{mnl_socket_open2(bus, SOCK_CLOEXEC)};
    if (!socket || mnl_socket_sendto(socket.get(), request.message(), request.message()->nlmsg_len) < 0) {
        throw system_error("ask the kernel about the network");
    }
    AnswerBuffer buffer;
    // A dump that a change interrupts is taken as it is: another follows.
    for (;;) {
        int left = static_cast<int>(mnl_socket_recvfrom(socket.get(), buffer.bytes.data(), buffer.bytes.size()));
        if (left < 0 && errno != EINTR) {
            throw system_error("read the kernel's account of the network");
        }
        for (auto* message = reinterpret_cast<nlmsghdr*>(buffer.bytes.data()); mnl_nlmsg_ok(message, left);
             message = mnl_nlmsg_next(message, &left)) {
            if (message->nlmsg_type == NLMSG_DONE) {
                return;
            }
            if (message->nlmsg_type == NLMSG_ERROR) {
                if (const int error = static_cast<nlmsgerr*>(mnl_nlmsg_get_payload(message))->error; error != 0) {
                    throw system_error("read the kernel's account of the network", -error);
                }
                return;
            }
            take({static_cast<const char*>(mnl_nlmsg_get_payload(message)), mnl_nlmsg_get_payload_len(message)});
        }
    }
}

Address family_address(int family, std::string_view bytes) {
    std::array<char, 16> raw{};
    bytes.copy(raw.data(), raw.size());
    return Address::from_bytes(raw.data(), family == AF_INET ? 4 : 16);
}

}  // namespace inquest::netlink
