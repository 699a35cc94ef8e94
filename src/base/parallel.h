#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "base/workload.h"

namespace inquest {

// Calls `work` with each index below `count`, on a few threads, and throws what one of the calls threw.
void for_each_in_parallel(std::size_t count, const auto& work) {
    constexpr std::size_t kMostThreads = 4;
    std::atomic<std::size_t> next = 0;
    const auto take_turns = [&, workload = WorkingFor::current()] {
        const WorkingFor working(workload);
        for (auto index = next++; index < count; index = next++) {
            work(index);
        }
    };
    // With `deferred`, a thread that cannot be started is no failure.
    std::vector<std::future<void>> others;
    while (others.size() + 1 < std::min({count, kMostThreads, std::size_t{std::thread::hardware_concurrency()}})) {
        others.push_back(std::async(std::launch::async | std::launch::deferred, take_turns));
    }
    take_turns();
    for (auto& other : others) {
        other.get();
    }
}

}  // namespace inquest
