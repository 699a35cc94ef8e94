#pragma once

#include <functional>
#include <memory>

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

struct SourceMaker {
    std::string name;
    std::string settings;  // Changes whenever the source's part of the configuration does.
    std::function<std::unique_ptr<ReloadableSource>()> make;  // It keeps its own copy of the settings that it needs.
    bool essential = false;           // Failing to make it is fatal at the start, and refuses a new configuration.
    std::vector<std::string> covers;  // The names of its Coverage, if not `name` alone. A failure is a gap of each.
};

// Which kinds of source a command runs.
struct SourcePlan {
    bool capture = false;  // Probes in this kernel.
    bool remote = false;   // Polls of other machines, which one process makes for all.
    bool local = false;    // What programs on this host say of themselves.
    std::string cgroup;    // Empty for the whole host.
};

}  // namespace inquest
