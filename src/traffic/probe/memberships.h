#pragma once

#include <set>

#include "core/frame.h"
#include "traffic/probe/kernel_rows.h"

namespace inquest {

// Tells a multicast feed that has broken off from one that its subscribers have left.
class Memberships {
public:
    void report(Frame& frame, const KernelRows& rows);

private:
    std::set<Address> groups_;  // That were received, and have not been left since.
};

}  // namespace inquest
