#pragma once

#include <cstdint>
#include <vector>

#include "trace/graph/call_graph.h"
#include "trace/graph/timeline.h"

namespace inquest::trace {

// The calls and waits that ended in one lane since its stack was last empty. Of very many, the longest stay.
class Steps {
public:
    struct Step {
        std::uint64_t start_ns = 0;
        std::uint64_t duration_ns = 0;
        FunctionId function = kNone;
        std::uint32_t depth = 0;
    };

    void add(const Step& step) {
        if (steps_.size() == kMostSteps) {
            keep_longest(steps_, kMostSteps / 4);
        }
        steps_.push_back(step);
    }
    void clear() { steps_.clear(); }

    // Of the call that was added last.
    Timeline timeline(const CallGraph& graph) const;
    // kNone unless waits of one name took most of `waited_ns` between the two times.
    FunctionId main_wait(const CallGraph& graph, std::uint64_t from_ns, std::uint64_t to_ns,
                         std::uint64_t waited_ns) const;

private:
    static constexpr std::size_t kMostSteps = 1024;

    static void keep_longest(std::vector<Step>& steps, std::size_t count);

    std::vector<Step> steps_;
};

}  // namespace inquest::trace
