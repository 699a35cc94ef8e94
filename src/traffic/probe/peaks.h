#pragma once

#include <functional>

#include "traffic/probe/kernel_rows.h"

namespace inquest {

using WindowSums = std::vector<std::pair<traffic_key, window_sums>>;

// Leaves each row's busiest 10 ms in its `most_bytes`. Of an owner's rows for one site, the busiest gets that of their
// sum. `site_of` numbers the site of a key as the kernel does. `windows` is how many the tick had.
void find_peaks(KernelRows& rows, const WindowSums& finished, std::int64_t windows,
                const std::function<std::uint16_t(const flow&)>& site_of);

}  // namespace inquest
