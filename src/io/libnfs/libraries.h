#pragma once

#include <memory>
#include <string>

#include "io/libnfs/probe.h"

namespace inquest {

// Finds every file of libnfs that is installed or in use, in containers too, and hooks it. That takes a thread of its
// own, which is never waited for: the memory map of a process that waits for a dead server cannot be read.
class Libraries {
public:
    // An empty `cgroup` is the whole host. Unless it `hooks`, each use of libnfs is a problem.
    Libraries(const std::string& protocol, const std::string& cgroup, bool hooks);
    ~Libraries();

    // Null until a library is found. It lives as long as this.
    LibnfsProbe* probe() const;

    // Why calls may have been missed since the last call. Empty if none were.
    std::string take_problem();

private:
    class Finder;

    std::shared_ptr<Finder> finder_;
};

}  // namespace inquest
