#pragma once

#include "core/frame.h"

namespace inquest {

// Takes out of `whole` the counts of `part`, a sum of some of the same frames. Each total is right afterwards. Where a
// cardinality limit has dropped other keys in one than in the other, the rest has no keys.
// Returns false if `part` has more than `whole`, and so cannot be a part of it.
bool subtract(Frame& whole, const Frame& part);

}  // namespace inquest
