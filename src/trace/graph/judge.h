#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "trace/graph/call_graph.h"
#include "trace/graph/latencies.h"

namespace inquest::trace {

// Learns what is usual for each function, and tells which calls stand out. docs/method/trace.md states the rules.
class Judge {
public:
    struct Call {
        FunctionId function = kNone;
        std::uint64_t latency_ns = 0;
        std::uint64_t shape = 0;  // the same for calls that reached the same functions
        std::uint64_t calls_inside = 0;
        bool excused = false;  // most of its time went to a call in a slow mode
    };
    enum class Verdict : std::uint8_t {
        ordinary,
        slow_mode,  // slower than most, in a way that is known: a cache miss, or a change that has lasted
        stands_out,
    };

    explicit Judge(std::uint64_t shortest_ns) : shortest_ns_(shortest_ns) {}

    // The function is judged by `usual` alone from now on, and learns nothing new.
    void fix_usual(FunctionId function, const Latencies& usual);

    // Also learns from the call.
    Verdict weigh(const Call& call);

    // Learns from calls that are too short to stand out, and lie in one bucket of a histogram.
    void learn_quick(FunctionId function, std::uint64_t shape, std::size_t bucket, std::uint64_t calls);

    // Keeps a suspect for a moment: what follows may show it to be a cache miss, or a stall of the whole machine.
    // `inner` are the calls inside it that took most of its time.
    void hold(const Call& call, std::vector<Call> inner, Anomaly suspect);
    std::vector<Anomaly> confirmed_by(std::uint64_t now_ns);

    // The median, or zero for a function that has no history yet.
    std::uint64_t usual_ns(FunctionId function) const;
    const Latencies& usual(FunctionId function) const;
    bool is_fixed(FunctionId function) const { return function < profiles_.size() && profiles_[function].fixed; }
    std::uint64_t shortest_ns() const { return shortest_ns_; }
    std::uint64_t machine_stalls() const { return machine_stalls_; }

private:
    struct Shape {
        std::uint64_t id = 0;
        std::uint64_t calls = 0;
        std::uint64_t slow_calls = 0;
        std::uint64_t slow_ns = 0;
        bool seen_early = false;
    };
    struct Profile {
        Latencies usual;
        Latencies flagged;
        std::vector<Shape> shapes;
        bool fixed = false;
        // For a fixed one: this run's calls, and the slow ones among them of which the baseline had some too.
        Latencies seen{};
        std::vector<Anomaly> allowed{};
    };
    struct Suspect {
        Call call;
        std::vector<Call> inner;
        Anomaly anomaly;
    };
    struct Stall {
        FunctionId function = kNone;
        std::uint64_t duration_ns = 0;
        std::uint64_t time_ns = 0;
    };

    Profile& profile_of(FunctionId function);
    void learn_shape(Profile& profile, const Call& call, std::uint64_t calls = 1) const;
    Verdict verdict_on(const Profile& profile, const Call& call) const;
    static bool is_rare(const Profile& profile, std::uint64_t latency_ns);
    static bool is_usual_for_its_shape(const Profile& profile, const Call& call);
    static bool is_a_slow_way(const Profile& profile, const Call& call);
    void confirm(Suspect& suspect, std::vector<Anomaly>& confirmed);
    void note_stall(const Anomaly& suspect);
    std::uint64_t stall_level_ns(std::uint64_t time_ns) const;

    std::uint64_t shortest_ns_;
    std::vector<Profile> profiles_;
    std::deque<Suspect> held_;
    std::vector<Stall> stalls_;  // the longest recent one of each function, longest first
    std::uint64_t machine_stalls_ = 0;
};

}  // namespace inquest::trace
