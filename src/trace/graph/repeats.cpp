#include "trace/graph/repeats.h"

#include <algorithm>
#include <utility>

namespace inquest::trace {
namespace {

// The recorder takes a place's first calls, and then one now and again, to keep as the usual call.
constexpr std::uint64_t kCallsBeforeRepeats = 32;
constexpr std::size_t kMostPatternsInPlace = 4;
constexpr std::size_t kLongestPattern = 128;
constexpr std::size_t kMostKeptCalls = 20'000;

}  // namespace

std::size_t Repeats::record(NodeId node, std::span<const Event> events) {
    const auto calls = graph_.nodes[node].times.calls;
    if (calls < kCallsBeforeRepeats) {
        return 0;
    }
    if (node >= places_.size()) {
        places_.resize(graph_.nodes.size());
    }
    Place& place = places_[node];
    if (calls >= place.next_example) {
        place.next_example = calls + (calls / 2);
        return 0;
    }
    for (const auto& pattern : place.patterns) {
        if (fits(*pattern, events)) {
            count(*pattern, events.data());
            return pattern->events.size();
        }
    }
    if (calls >= place.next_try && kept_calls_ < kMostKeptCalls) {
        place.next_try = calls + (calls / 4);
        try_to_learn(place, node, events);
    }
    return 0;
}

void Repeats::try_to_learn(Place& place, NodeId node, std::span<const Event> events) {
    auto pattern = std::make_unique<Pattern>();
    if (!read_pattern(node, events, *pattern) || !fits(*pattern, events)) {
        return;
    }
    if (place.patterns.size() == kMostPatternsInPlace) {
        flush();
        kept_calls_ -= place.patterns.front()->calls.size();
        place.patterns.erase(place.patterns.begin());
    }
    kept_calls_ += pattern->calls.size();
    place.patterns.push_back(std::move(pattern));
}

void Repeats::forget() {
    flush();
    places_.clear();
    kept_calls_ = 0;
}

// A call of under half the shortest slow one cannot stand out, nor take the blame for a caller that does.
bool Repeats::fits(const Pattern& pattern, std::span<const Event> events) const {
    if (events.size() < pattern.events.size()) {
        return false;
    }
    const Event* event = events.data();
    const LaneId lane = event->lane;
    for (const Event& wanted : pattern.events) {
        if (event->value != wanted.value || event->kind != wanted.kind || event->lane != lane) {
            return false;
        }
        ++event;
    }
    return event[-1].time_ns - events.front().time_ns < std::min(kLongestNs, judge_.shortest_ns() / 2);
}

// False unless the recorder has counted such a call, and so made its edge.
bool Repeats::describe(Call& call) const {
    if (call.node == kNone || graph_.functions[call.function].dropped) {
        return false;
    }
    const CallNode& node = graph_.nodes[call.node];
    for (NodeId outer = node.parent; outer != kRootNode; outer = graph_.nodes[outer].parent) {
        call.is_recursive |= graph_.nodes[outer].function == call.function;
    }
    const Function& function = graph_.functions[call.function];
    call.is_judged =
        function.role == Role::function &&
        (!function.is_scheduler || graph_.functions[graph_.nodes[node.parent].function].role != Role::function);
    return node.parent == kRootNode || node.edge != kNone;
}

bool Repeats::read_pattern(NodeId node, std::span<const Event> events, Pattern& pattern) {
    std::vector<Call> stack;
    for (const Event& event : events.first(std::min(events.size(), kLongestPattern))) {
        const auto place = static_cast<std::uint32_t>(pattern.events.size());
        pattern.events.push_back(event);
        if (event.lane != events.front().lane) {
            return false;
        }
        if (place == 0 || event.kind == EventKind::enter) {
            Call call{function_of_(event), node, place, 0, static_cast<std::uint32_t>(stack.size())};
            if (place != 0) {
                call.node = call.function == kNone ? kNone : graph_.child(stack.back().node, call.function);
            }
            if (!describe(call)) {
                return false;
            }
            stack.push_back(call);
            continue;
        }
        const Event& entry = events[stack.back().entry];
        if (entry.kind == EventKind::enter ? event.kind != EventKind::leave || event.value != entry.value
                                           : event.kind != EventKind::system_call_leave) {
            return false;
        }
        stack.back().exit = place;
        const FunctionId ended = pattern.calls.emplace_back(stack.back()).function;
        stack.pop_back();
        if (stack.empty()) {
            return true;
        }
        stack.back().shape |= shape_bit(ended, graph_.functions[ended]);
    }
    return false;
}

void Repeats::count(Pattern& pattern, const Event* events) {
    if (pattern.repeats++ == 0) {
        with_sums_.push_back(&pattern);
    }
    for (Call& call : pattern.calls) {
        const auto start_ns = events[call.entry].time_ns;
        auto duration_ns = events[call.exit].time_ns - start_ns;
        // The kernel's clock may step back by a few nanoseconds.
        duration_ns = duration_ns < kLongestNs ? duration_ns : 0;
        call.total_ns += duration_ns;
        call.longest_ns = std::max(call.longest_ns, duration_ns);
        ++call.buckets[Latencies::bucket_of(duration_ns)];
        graph_.add_span({start_ns, duration_ns, call.function, events->lane});
    }
}

void Repeats::hand_over(Call& call, std::uint64_t repeats, std::uint64_t self_ns) {
    CallNode& node = graph_.nodes[call.node];
    node.times.calls += repeats;
    node.times.total_ns += call.total_ns;
    node.times.self_ns += self_ns;
    if (node.parent != kRootNode) {
        Edge& edge = graph_.edge_at(call.node);
        edge.calls += repeats;
        edge.total_ns += call.total_ns;
    }
    Function& function = graph_.functions[call.function];
    function.times.calls += repeats;
    function.times.total_ns += call.is_recursive ? 0 : call.total_ns;
    function.times.self_ns += self_ns;
    function.longest_ns = std::max(function.longest_ns, call.longest_ns);
    for (auto bucket = Latencies::bucket_of(call.longest_ns); repeats != 0; --bucket) {
        if (const auto calls = std::exchange(call.buckets[bucket], 0); calls != 0) {
            function.latencies.add_to_bucket(bucket, calls);
            if (call.is_judged) {
                judge_.learn_quick(call.function, call.shape, bucket, calls);
            }
            repeats -= calls;
        }
    }
    call.total_ns = call.longest_ns = 0;
}

void Repeats::flush() {
    for (Pattern* pattern : with_sums_) {
        // By depth. Each sum is taken by the caller, which ends later.
        std::vector<std::uint64_t> callees_ns(pattern->calls.size() + 1);
        for (Call& call : pattern->calls) {
            callees_ns[call.depth] += call.total_ns;
            hand_over(call, pattern->repeats,
                      call.total_ns - std::min(call.total_ns, std::exchange(callees_ns[call.depth + 1], 0)));
        }
        pattern->repeats = 0;
    }
    with_sums_.clear();
}

}  // namespace inquest::trace
