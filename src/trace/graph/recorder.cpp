#include "trace/graph/recorder.h"

#include <algorithm>
#include <utility>

namespace inquest::trace {
namespace {

// Deeper than any kernel stack: only missed exits lead here.
constexpr std::size_t kDeepestStack = 256;
constexpr std::size_t kMostGivers = 32'768;
constexpr std::size_t kMostLongCalls = 32;
constexpr std::size_t kRecentAddresses = 4096;

// The clocks of two CPUs may disagree by a little.
std::uint64_t less_or_zero(std::uint64_t amount, std::uint64_t taken) {
    return amount > taken ? amount - taken : 0;
}

void add_call(Times& times, const Times& call) {
    ++times.calls;
    times.total_ns += call.total_ns;
    times.self_ns += call.self_ns;
    times.waited_ns += call.waited_ns;
    times.runnable_ns += call.runnable_ns;
    times.self_waited_ns += call.self_waited_ns;
}

}  // namespace

Recorder::Recorder(CallGraph& graph, Judge& judge, Names names)
    : graph_(graph),
      judge_(judge),
      names_(std::move(names)),
      repeats_(graph, judge, [this](const Event& entry) { return function_of(entry); }),
      handoffs_{graph.add_function("(kernel worker)", "", Role::handoff),
                graph.add_function("(RPC task)", "", Role::handoff),
                graph.add_function("(packet received)", "", Role::handoff)},
      cpu_wait_(graph.add_function("waiting for a CPU", "cpu", Role::wait)),
      recent_addresses_(kRecentAddresses) {}

void Recorder::record(std::span<const Event> events) {
    Lane* lane = nullptr;
    for (std::size_t next = 0; next < events.size(); ++next) {
        const Event& event = events[next];
        switch (event.kind) {
            case EventKind::join: lanes_.try_emplace(event.lane, Lane{.id = event.lane}); continue;
            case EventKind::gap:
                // The join may be among what was lost.
                if (event.value != 0) {
                    lanes_.try_emplace(event.lane, Lane{.id = event.lane});
                }
                break;
            case EventKind::take_work:
            case EventKind::take_rpc:
            case EventKind::take_packet: take(event); continue;
            case EventKind::gap_all:
                for (auto& [id, any] : lanes_) {
                    abandon(any, any.borrowed ? 1 : 0);
                }
                continue;
            default: break;
        }
        if (lane == nullptr || lane->id != event.lane) {
            const auto found = lanes_.find(event.lane);
            lane = found == lanes_.end() ? nullptr : &found->second;
        }
        // ftrace also reports workers while they serve others.
        if (lane == nullptr) {
            continue;
        }
        if (event.kind == EventKind::release) {
            if (lane->is_interrupt) {
                interrupt(event.value, less_or_zero(event.time_ns, lane->stack.front().start_ns));
            }
            release(*std::exchange(lane, nullptr), event.time_ns);
            lanes_.erase(event.lane);
        } else if (const auto taken = record_repeat(*lane, events.subspan(next))) {
            next += taken - 1;
        } else {
            record_on(*lane, event);
        }
    }
    repeats_.flush();
}

void Recorder::record_on(Lane& lane, const Event& event) {
    switch (event.kind) {
        case EventKind::enter:
            if (const auto function = function_at(event.value);
                function != kNone && !graph_.functions[function].dropped) {
                push(lane, function, event.time_ns);
            }
            break;
        case EventKind::leave: leave(lane, function_at(event.value), event.time_ns); break;
        case EventKind::tracepoint:
            if (event.value < names_.tracepoints.size()) {
                push(lane, names_.tracepoints[event.value], event.time_ns);
                pop(lane, event.time_ns);
            }
            break;
        case EventKind::system_call_enter:
            graph_.missed_exits += abandon(lane, lane.borrowed ? 1 : 0);
            push(lane, names_.system_call(event.value), event.time_ns);
            break;
        case EventKind::system_call_leave: leave_system_call(lane, event.time_ns); break;
        case EventKind::give: give(lane, event.value); break;
        case EventKind::gap:
            abandon(lane, lane.borrowed ? 1 : 0);
            lane.off_since_ns = 0;
            break;
        default: reschedule(lane, event);
    }
}

FunctionId Recorder::function_at(std::uint64_t address) {
    Address& recent = recent_addresses_[(address >> 4U) % kRecentAddresses];
    if (recent.address != address) {
        const auto found = addresses_.find(address);
        recent = {address,
                  found != addresses_.end() ? found->second : addresses_[address] = names_.function_at(address)};
    }
    return recent.function;
}

FunctionId Recorder::function_of(const Event& entry) {
    return entry.kind == EventKind::enter ? function_at(entry.value) : names_.system_call(entry.value);
}

std::size_t Recorder::record_repeat(Lane& lane, std::span<const Event> events) {
    const bool is_outermost = lane.stack.empty();
    if (events.front().kind != (is_outermost ? EventKind::system_call_enter : EventKind::enter) || lane.borrowed ||
        !names_.tracepoints.empty()) {
        return 0;
    }
    const FunctionId function = function_of(events.front());
    if (function == kNone || graph_.functions[function].dropped) {
        return 0;
    }
    const NodeId node = graph_.child(is_outermost ? kRootNode : lane.stack.back().node, function);
    const auto taken = node == kNone ? 0 : repeats_.record(node, events);
    if (taken != 0 && !is_outermost) {
        Frame& outer = lane.stack.back();
        const auto duration_ns = events[taken - 1].time_ns - events.front().time_ns;
        lane.steps.add(
            {events.front().time_ns, duration_ns, function, static_cast<std::uint32_t>(lane.stack.size() + 1)});
        outer.children_ns += duration_ns;
        outer.calls_inside += taken / 2;
        outer.shape |= shape_bit(function, graph_.functions[function]);
    }
    return taken;
}

void Recorder::push(Lane& lane, FunctionId function, std::uint64_t time_ns) {
    if (lane.stack.size() >= kDeepestStack) {
        graph_.missed_exits += abandon(lane, lane.borrowed ? 1 : 0);
    }
    NodeId parent = kRootNode;
    FunctionId caller = kNone;
    const bool async_edge = lane.borrowed && lane.stack.size() == 1;
    if (lane.stack.empty()) {
        lane.steps.clear();
    } else {
        const Frame& outer = lane.stack.back();
        parent = outer.node;
        caller = async_edge ? outer.caller : outer.function;
    }
    Frame& frame = lane.stack.emplace_back();
    frame.function = function;
    frame.node = graph_.child(parent, function);
    frame.caller = caller;
    frame.async_edge = async_edge;
    frame.start_ns = time_ns;
    frame.before = lane.pauses;
}

// An exit without an entry is no loss: the call began before we looked.
void Recorder::leave(Lane& lane, FunctionId function, std::uint64_t time_ns) {
    for (auto depth = lane.stack.size(); depth != 0; --depth) {
        if (lane.stack[depth - 1].function == function) {
            graph_.missed_exits += abandon(lane, depth);
            pop(lane, time_ns);
            return;
        }
    }
}

// Whatever went wrong with a stack, it is empty when the thread returns to its program.
void Recorder::leave_system_call(Lane& lane, std::uint64_t time_ns) {
    if (!lane.stack.empty() && graph_.functions[lane.stack.front().function].role == Role::system_call) {
        leave(lane, lane.stack.front().function, time_ns);
    }
}

void Recorder::count(const Lane& lane, const Frame& frame, const Call& call, std::uint64_t runnable_ns) {
    Function& function = graph_.functions[frame.function];
    const auto self_ns = less_or_zero(call.latency_ns, frame.children_ns);
    const Times times{.total_ns = call.latency_ns + runnable_ns,
                      .self_ns = self_ns,
                      .waited_ns = call.waited_ns,
                      .runnable_ns = runnable_ns,
                      .self_waited_ns = std::min(self_ns, less_or_zero(call.waited_ns, frame.children_waited_ns))};

    // A recursive call's time is already part of the outer call's.
    bool recursive = false;
    for (const Frame* outer = lane.stack.data(); outer != &frame; ++outer) {
        recursive |= outer->function == frame.function;
    }
    add_call(function.times, recursive ? Times{.self_ns = self_ns, .self_waited_ns = times.self_waited_ns} : times);
    function.async_calls += lane.borrowed ? 1 : 0;
    if (frame.node == kNone) {
        ++graph_.calls_outside_tree;
    } else {
        add_call(graph_.nodes[frame.node].times, times);
    }
    if (function.role == Role::handoff) {
        return;
    }
    if (frame.caller == kNone) {
        function.is_entry = true;
        return;
    }
    Function& caller = graph_.functions[frame.caller];
    caller.calls_others = true;
    function.is_entry |= caller.role != Role::function;
    graph_.add_to_edge({frame.caller, frame.function, frame.async_edge, 1, lane.borrowed ? 1U : 0U, times.total_ns},
                       frame.node);
}

void Recorder::pop(Lane& lane, std::uint64_t time_ns) {
    Frame& frame = lane.stack.back();
    const auto duration_ns = less_or_zero(time_ns, frame.start_ns);
    // Waiting for a CPU is not the function's doing, so it is neither judged nor ranked.
    const auto runnable_ns = std::min(duration_ns, lane.pauses.runnable_ns - frame.before.runnable_ns);
    const auto latency_ns =
        less_or_zero(duration_ns - runnable_ns, lane.pauses.interrupted_ns - frame.before.interrupted_ns);
    const Call call{frame.function, frame.node, frame.start_ns,
                    duration_ns,    latency_ns, std::min(latency_ns, lane.pauses.waited_ns - frame.before.waited_ns)};
    count(lane, frame, call, runnable_ns);

    Function& function = graph_.functions[frame.function];
    function.latencies.add(latency_ns);
    function.longest_ns = std::max(function.longest_ns, latency_ns);
    graph_.add_span({frame.start_ns, duration_ns, frame.function, lane.id});
    lane.steps.add({frame.start_ns, duration_ns, frame.function, static_cast<std::uint32_t>(lane.stack.size())});
    judge_call(lane, frame, call);
    lane.stack.pop_back();
}

void Recorder::judge_call(Lane& lane, Frame& frame, Call call) {
    const auto latency_ns = call.latency_ns;
    Call* blamed = &call;
    if (frame.slowest_child.latency_ns * 2 > latency_ns && !frame.deepest.was_reported) {
        blamed = frame.deepest.latency_ns * 2 > latency_ns ? &frame.deepest : &frame.slowest_child;
    }

    Frame* const outer = lane.stack.size() > 1 ? &frame - 1 : nullptr;
    // One delay is reported once, not again for each caller.
    const auto unexplained_ns = less_or_zero(latency_ns, frame.explained_ns);
    const Judge::Call judged{frame.function, unexplained_ns, frame.shape, frame.calls_inside,
                             frame.excused_ns * 2 > unexplained_ns};
    auto verdict = Judge::Verdict::ordinary;
    if (is_judged(frame, outer)) {
        if (unexplained_ns >= judge_.shortest_ns()) {
            repeats_.flush();
        }
        verdict = judge_.weigh(judged);
        if (verdict == Judge::Verdict::ordinary && unexplained_ns >= judge_.shortest_ns()) {
            if (lane.long_calls.size() == kMostLongCalls) {
                lane.long_calls.erase(lane.long_calls.begin());
            }
            lane.long_calls.push_back({judged, frame.start_ns});
        }
        if (const Function& function = graph_.functions[frame.function];
            function.times.calls >= function.next_usual_call) {
            keep_as_usual(lane, call);
        }
    }
    if (verdict == Judge::Verdict::stands_out) {
        if (frame.explained_ns * 2 < latency_ns) {
            report(lane, judged, *blamed);
        }
        blamed->was_reported = true;
        frame.explained_ns = less_or_zero(latency_ns, judge_.usual_ns(frame.function));
    }

    if (outer == nullptr) {
        return;
    }
    outer->children_ns += latency_ns;
    outer->children_waited_ns += call.waited_ns;
    outer->explained_ns += frame.explained_ns;
    outer->excused_ns += verdict == Judge::Verdict::slow_mode ? unexplained_ns : frame.excused_ns;
    outer->calls_inside += 1 + frame.calls_inside;
    outer->shape |= shape_bit(frame.function, graph_.functions[frame.function]);
    if (latency_ns > outer->slowest_child.latency_ns) {
        outer->slowest_child = call;
        outer->deepest = *blamed;
    }
}

void Recorder::keep_as_usual(const Lane& lane, const Call& call) {
    Function& function = graph_.functions[call.function];
    const auto usual_ns = judge_.usual_ns(call.function);
    // One that waited long for a CPU is a poor example.
    if (call.latency_ns * 4 <= usual_ns * 5 && call.latency_ns * 4 >= usual_ns * 3 &&
        (function.usual_call.empty() || call.duration_ns <= 10 * call.latency_ns)) {
        function.usual_call = lane.steps.timeline(graph_);
        function.next_usual_call = function.times.calls * 2;
    } else {
        function.next_usual_call = function.times.calls + 1 + (function.times.calls / 16);
    }
}

void Recorder::report(const Lane& lane, const Judge::Call& judged, const Call& blamed) {
    // The blamed call may be new, or be as slow elsewhere: then its caller's profile is the measure.
    const auto own_usual_ns = judge_.usual_ns(blamed.function);
    const FunctionId usual_of =
        own_usual_ns == 0 || own_usual_ns * 2 > blamed.latency_ns ? judged.function : blamed.function;
    Anomaly suspect{.function = blamed.function,
                    .node = blamed.node,
                    .lane = lane.id,
                    .start_ns = blamed.start_ns,
                    .duration_ns = blamed.duration_ns,
                    .waited_ns = blamed.waited_ns,
                    .ran_ns = blamed.latency_ns - blamed.waited_ns,
                    .usual_ns = judge_.usual_ns(usual_of),
                    .usual_of = usual_of,
                    .waited_for = lane.steps.main_wait(graph_, blamed.start_ns, blamed.start_ns + blamed.duration_ns,
                                                       blamed.waited_ns),
                    .judged = judged.function,
                    .timeline = lane.steps.timeline(graph_)};
    std::vector<Judge::Call> inner;
    for (const auto& [call, start_ns] : lane.long_calls) {
        if (start_ns >= lane.stack.back().start_ns && call.latency_ns * 2 > judged.latency_ns) {
            inner.push_back(call);
        }
    }
    judge_.hold(judged, std::move(inner), std::move(suspect));
}

// How long a sleep usually lasts depends on who sleeps, so the scheduler's caller is judged in its place.
bool Recorder::is_judged(const Frame& frame, const Frame* outer) const {
    const Function& function = graph_.functions[frame.function];
    if (function.role == Role::system_call) {
        return !names_.tracepoints.empty();
    }
    const bool has_caller = outer != nullptr && graph_.functions[outer->function].role == Role::function;
    return function.role == Role::function && !(function.is_scheduler && has_caller);
}

// The calls above `keep` happened, but nobody knows how long they took. Returns their number.
std::size_t Recorder::abandon(Lane& lane, std::size_t keep) {
    std::size_t abandoned = 0;
    for (; lane.stack.size() > keep; lane.stack.pop_back(), ++abandoned) {
        const Frame& frame = lane.stack.back();
        count(lane, frame, {.latency_ns = frame.children_ns, .waited_ns = frame.children_waited_ns}, 0);
        if (lane.stack.size() > 1) {
            Frame& outer = lane.stack[lane.stack.size() - 2];
            outer.children_ns += frame.children_ns;
            outer.children_waited_ns += frame.children_waited_ns;
            outer.explained_ns += frame.explained_ns;
        }
    }
    return abandoned;
}

void Recorder::reschedule(Lane& lane, const Event& event) {
    if (event.kind == EventKind::sleep || event.kind == EventKind::preempt) {
        lane.asleep = event.kind == EventKind::sleep;
        lane.off_since_ns = event.time_ns;
        return;
    }
    if (lane.off_since_ns == 0) {
        return;
    }
    const auto off_ns = less_or_zero(event.time_ns, lane.off_since_ns);
    if (lane.asleep) {
        lane.pauses.waited_ns += off_ns;
        if (event.kind == EventKind::wake && event.value != 0 && !lane.stack.empty()) {
            note_wait(lane, names_.wait(event.value), off_ns);
        }
    } else {
        lane.pauses.runnable_ns += off_ns;
        note_wait(lane, cpu_wait_, off_ns);
        graph_.runnable_ns += off_ns;
    }
    lane.asleep = false;
    lane.off_since_ns = event.kind == EventKind::wake ? event.time_ns : 0;
}

void Recorder::note_wait(Lane& lane, FunctionId wait, std::uint64_t duration_ns) {
    if (lane.stack.empty()) {
        return;
    }
    lane.steps.add({lane.off_since_ns, duration_ns, wait, static_cast<std::uint32_t>(lane.stack.size() + 1)});
    if (const NodeId node = wait == cpu_wait_ ? kNone : graph_.child(lane.stack.back().node, wait); node != kNone) {
        const Times times{.total_ns = duration_ns, .self_ns = duration_ns, .waited_ns = duration_ns};
        add_call(graph_.nodes[node].times, times);
        add_call(graph_.functions[wait].times, times);
    }
}

void Recorder::give(const Lane& lane, std::uint64_t token) {
    if (givers_.size() >= kMostGivers) {
        older_givers_ = std::exchange(givers_, {});
    }
    Giver giver;
    if (!lane.stack.empty()) {
        const Frame& top = lane.stack.back();
        giver = {lane.borrowed && lane.stack.size() == 1 ? top.caller : top.function, top.node};
    }
    givers_[token] = giver;
}

void Recorder::take(const Event& event) {
    Giver giver;
    if (const auto found = givers_.find(event.value); found != givers_.end()) {
        giver = found->second;
    } else if (const auto older = older_givers_.find(event.value); older != older_givers_.end()) {
        giver = older->second;
    }
    const FunctionId handoff =
        handoffs_.at(static_cast<std::size_t>(event.kind) - static_cast<std::size_t>(EventKind::take_work));

    // Work that queues more work, and packets that answer packets, would deepen the tree without end.
    NodeId node = giver.node;
    while (node != kNone && graph_.nodes[node].function != handoff) {
        node = graph_.nodes[node].parent;
    }
    if (node == kNone) {
        node = graph_.child(giver.node, handoff);
    }

    Lane& lane = lanes_[event.lane];
    release(lane, event.time_ns);
    lane = {.id = event.lane, .borrowed = true, .is_interrupt = event.kind == EventKind::take_packet};
    lane.stack.push_back({.function = handoff, .node = node, .caller = giver.function, .start_ns = event.time_ns});
}

void Recorder::release(Lane& lane, std::uint64_t time_ns) {
    if (!lane.borrowed) {
        // A thread's last calls never return.
        abandon(lane, 0);
        return;
    }
    if (lane.is_interrupt) {
        // These calls were already on their way to the next packet, which may be anybody's.
        lane.stack.resize(1);
    }
    graph_.missed_exits += abandon(lane, 1);
    pop(lane, time_ns);
}

void Recorder::interrupt(LaneId host, std::uint64_t duration_ns) {
    if (const auto found = lanes_.find(host); found != lanes_.end()) {
        found->second.pauses.interrupted_ns += duration_ns;
    }
}

void Recorder::finish(std::uint64_t now_ns) {
    for (auto& [id, lane] : lanes_) {
        if (!lane.stack.empty() && graph_.functions[lane.stack.back().function].role == Role::function) {
            const Frame& frame = lane.stack.back();
            graph_.unfinished.push_back({frame.start_ns, less_or_zero(now_ns, frame.start_ns), frame.function, id});
        }
        abandon(lane, 0);
    }
    lanes_.clear();
}

std::vector<FunctionId> Recorder::drop_hot_functions() {
    constexpr std::uint64_t kHotCalls = 100'000;
    constexpr std::uint64_t kTinyNs = 1'000;

    std::uint64_t all_calls = 0;
    // The probes' own cost is in every figure, so the quickest function shows what "no time at all" reads as.
    std::uint64_t quickest_ns = UINT64_MAX / 2;
    for (const Function& function : graph_.functions) {
        all_calls += function.times.calls;
        if (function.role == Role::function && function.times.calls >= 100) {
            quickest_ns = std::min(quickest_ns, function.latencies.quantile_ns(0.5));
        }
    }
    std::vector<FunctionId> dropped;
    for (FunctionId id = 0; id < graph_.functions.size(); ++id) {
        Function& function = graph_.functions[id];
        const bool hot = function.times.calls >= kHotCalls && function.times.calls * 50 >= all_calls;
        const bool tells_little = function.role == Role::function && !function.calls_others && !function.is_entry &&
                                  function.times.waited_ns == 0;
        if (hot && tells_little && !function.dropped &&
            function.latencies.quantile_ns(0.9) <= std::max(kTinyNs, 2 * quickest_ns)) {
            function.dropped = true;
            dropped.push_back(id);
            repeats_.forget();
        }
    }
    return dropped;
}

}  // namespace inquest::trace
