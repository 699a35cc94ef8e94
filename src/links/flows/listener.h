#pragma once

#include <functional>
#include <optional>

#include "base/handle.h"
#include "core/checkup.h"
#include "links/flows/decoder.h"
#include "links/model/settings.h"

namespace inquest::flows {

// A UDP socket for flow records, and beside it a local one through which `doctor` asks what has arrived.
class Listener {
public:
    explicit Listener(const ListenAddress& where);

    // Hubs may share one configuration, which then lists the address of each.
    static bool is_on_this_host(const ListenAddress& where);

    int data_fd() const { return data_.get(); }
    int status_fd() const { return status_.get(); }

    // Hands on some of the datagrams that wait. Returns how many the kernel has dropped since the last call.
    std::uint32_t receive(const std::function<void(const Datagram&)>& take);

    // Answers root and this process's own user.
    void tell_status(const std::function<Checks()>& checks) const;

    // Nothing if no collector on this host answers for the address.
    static std::optional<Checks> ask_status(const ListenAddress& where);

private:
    Fd data_;
    Fd status_;
    std::uint32_t dropped_ = 0;
    std::string buffer_;
};

}  // namespace inquest::flows
