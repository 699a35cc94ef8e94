#include "trace/graph/merge.h"

#include <algorithm>
#include <span>

namespace inquest::trace {

void merge_streams(std::vector<std::vector<Event>>& streams, std::uint64_t until_ns, std::vector<Event>& merged) {
    std::vector<std::span<const Event>> rests(streams.begin(), streams.end());
    const auto is_due = [&](const auto* rest) { return !rest->empty() && rest->front().time_ns <= until_ns; };
    const auto later = [](const auto* one, const auto* other) { return one->front().time_ns > other->front().time_ns; };

    std::vector<std::span<const Event>*> heap;
    for (auto& rest : rests) {
        if (is_due(&rest)) {
            heap.push_back(&rest);
        }
    }
    std::ranges::make_heap(heap, later);
    while (!heap.empty()) {
        std::ranges::pop_heap(heap, later);
        auto& rest = *heap.back();
        const auto limit_ns = heap.size() > 1 ? heap.front()->front().time_ns : until_ns;
        const auto end = std::ranges::find_if(rest, [&](const Event& event) { return event.time_ns > limit_ns; });
        merged.insert(merged.end(), rest.begin(), end);
        rest = {end, rest.end()};
        if (is_due(&rest)) {
            std::ranges::push_heap(heap, later);
        } else {
            heap.pop_back();
        }
    }
    for (std::size_t place = 0; place < streams.size(); ++place) {
        streams[place].erase(streams[place].begin(), streams[place].end() - std::ssize(rests[place]));
    }
}

}  // namespace inquest::trace
