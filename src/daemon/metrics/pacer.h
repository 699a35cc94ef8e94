#pragma once

#include <cstdint>
#include <functional>
#include <list>

#include "base/clock.h"
#include "core/rows.h"

namespace inquest {

// Lets out the counts of a long frame evenly, over as long a time. A counter that jumps once a minute would make
// Prometheus draw a steady flow as a saw.
class Pacer {
public:
    void add(Rows rows, Seconds span, std::int64_t now_ns);

    // What has come due since the last call. All the parts add up exactly.
    void release(std::int64_t now_ns, const std::function<void(const Rows&)>& take);

private:
    struct Held {
        Rows rows;
        std::int64_t since_ns = 0;
        std::int64_t length_ns = 0;
        std::int64_t released_ns = 0;
    };

    std::list<Held> held_;
};

}  // namespace inquest
