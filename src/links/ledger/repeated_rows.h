#pragma once

#include "links/ledger/slice.h"

namespace inquest::ledger {

// Takes rows from seconds that a host's clock passed twice, which hold this slice's traffic and another period's.
// Adds to the slice as much of each as its other end saw, unless several owners could have moved those bytes.
void add_confirmed(Slice& slice, const Rows& repeated);

}  // namespace inquest::ledger
