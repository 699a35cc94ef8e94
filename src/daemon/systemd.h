#pragma once

#include <string_view>

#include "base/periodic.h"

namespace inquest {

// Does nothing unless systemd has asked to be told.
void tell_systemd(std::string_view state);

// While it lives, systemd does not time out the start. Repairing or migrating a large store takes minutes.
class SlowStart {
    Periodic thread_{"extending the start", std::chrono::seconds(10),
                     [] { tell_systemd("EXTEND_TIMEOUT_USEC=90000000"); }};
};

}  // namespace inquest
