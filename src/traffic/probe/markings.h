#pragma once

#include <map>

#include "core/rows.h"
#include "traffic/probe/kernel_rows.h"

namespace inquest {

// The DSCP values that the uplinks saw in one tick. A tunnel, or the host's firewall for a container, may change what a
// socket's hook has seen.
class Markings {
public:
    explicit Markings(const KernelRows& rows);

    // For rows that only the uplinks saw: "cs0" if no packet was marked, or else unknown until `correct`.
    std::string_view usual() const;

    // Gives a row whose DSCP was not on the wire the one that was. It becomes unknown if there were several.
    void correct(Rows& owned) const;

private:
    std::string_view on_wire(const Rows& owned, std::size_t row, direction way) const;

    bool has_marks_ = false;
    std::map<std::string, std::array<std::uint64_t, 2>, std::less<>> seen_;  // By peer and direction, a bit for each.
};

}  // namespace inquest
