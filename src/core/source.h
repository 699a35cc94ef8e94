#pragma once

#include <functional>

#include "core/config.h"
#include "core/frame.h"

namespace inquest {

// A source that takes on a new configuration while it runs, so that it neither misses nor repeats a count.
// All its members are called on the ticking thread.
class ReloadableSource : public Source {
public:
    using Change = std::function<void()>;

    // Does all that may refuse `config`, and changes nothing, since another source may yet refuse it.
    // If the change itself throws, the source has failed, as in collect().
    virtual Change prepare(const Config& config) = 0;

    // The configuration no longer has this source. Its last collect() follows, and must not hold up the others.
    virtual void retire() {}
};

}  // namespace inquest
