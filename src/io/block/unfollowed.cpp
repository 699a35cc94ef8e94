#include "io/block/unfollowed.h"

#include <algorithm>

namespace inquest {

void split_unfollowed(std::vector<Requests>& all, const QueuesOfDevices& queues) {
    const auto lower = std::ranges::stable_partition(all, [](const Requests& each) { return each.who != nullptr; });
    for (auto& each : std::span(all.begin(), lower.begin())) {
        auto& counted = each.counted;
        const auto own = queues.find(each.file);
        if (counted.unanswered == 0 || counted.unanswered_ns == 0 || own == queues.end()) {
            continue;
        }
        const auto is_own = [&](const std::string& queue) { return own->second.contains(queue); };
        std::uint64_t requests = 0;
        std::uint64_t served_ns = 0;
        for (const auto& below : lower) {
            if (const auto its = queues.find(below.file);
                its != queues.end() && std::ranges::any_of(its->second, is_own)) {
                requests += below.answered();
                served_ns += below.counted.round_trip_ns;
            }
        }
        if (requests == 0 && !own->second.empty()) {
            continue;
        }
        const auto round_trip_ns = requests == 0
                                       ? counted.unanswered_ns
                                       : std::min(counted.unanswered_ns, served_ns / requests * counted.unanswered);
        if (each.answered() == 0) {
            each.least_round_trip_ns = round_trip_ns / counted.unanswered;
        }
        counted.round_trip_ns += round_trip_ns;
        counted.unanswered = counted.unanswered_ns = 0;
    }
    all.erase(lower.begin(), lower.end());
}

}  // namespace inquest
