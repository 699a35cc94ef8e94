#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "trace/graph/call_graph.h"
#include "trace/graph/latencies.h"

namespace inquest::trace {

// What each function usually took in an earlier run, by name.
struct BaselineFunction {
    Times times;
    Latencies usual;
};
using Baseline = std::map<std::string, BaselineFunction, std::less<>>;

// Learns what is usual for each function, and tells which calls stand out. docs/trace.md states the rules.
class Judge {
public:
    struct Call {
        FunctionId function = kNone;
        std::uint64_t latency_ns = 0;
        std::uint64_t shape = 0;  // the same for calls that reached the same functions
    };

    explicit Judge(std::uint64_t shortest_ns) : shortest_ns_(shortest_ns) {}

    // The function is judged by `usual` alone from now on, and learns nothing new.
    void fix_usual(FunctionId function, const Latencies& usual);

    // Also learns from the call.
    bool stands_out(const Call& call);

    // Keeps a suspect for a moment: what follows may show it to be a cache miss, or a stall of the whole machine.
    void hold(const Call& call, const Anomaly& suspect);
    std::vector<Anomaly> confirmed_by(std::uint64_t now_ns);

    // The median, or zero for a function that has no history yet.
    std::uint64_t usual_ns(FunctionId function) const;
    const Latencies& usual(FunctionId function) const;
    std::uint64_t machine_stalls() const { return machine_stalls_; }

private:
    struct Shape {
        std::uint64_t id = 0;
        std::uint64_t calls = 0;
        std::uint64_t slow_calls = 0;
        std::uint64_t slow_ns = 0;
        bool seen_early = false;
    };
    struct Habit {
        Latencies usual;
        Latencies flagged;
        std::vector<Shape> shapes;
        bool fixed = false;
    };
    struct Suspect {
        Call call;
        Anomaly anomaly;
    };
    struct Stall {
        FunctionId function = kNone;
        std::uint64_t duration_ns = 0;
        std::uint64_t time_ns = 0;
    };

    Habit& habit_of(FunctionId function);
    void learn_shape(Habit& habit, const Call& call) const;
    static bool is_rare(const Habit& habit, std::uint64_t latency_ns);
    static bool is_usual_for_its_shape(const Habit& habit, const Call& call);
    void note_stall(const Anomaly& suspect);
    std::uint64_t stall_level_ns(std::uint64_t time_ns) const;

    std::uint64_t shortest_ns_;
    std::vector<Habit> habits_;
    std::deque<Suspect> held_;
    std::vector<Stall> stalls_;  // the longest recent one of each function, longest first
    std::uint64_t machine_stalls_ = 0;
};

}  // namespace inquest::trace
