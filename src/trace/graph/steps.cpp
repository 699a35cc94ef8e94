#include "trace/graph/steps.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace inquest::trace {

// A call is as long as any inside it, so those that stay keep their callers.
void Steps::keep_longest(std::vector<Step>& steps, std::size_t count) {
    if (steps.size() > count) {
        std::ranges::nth_element(steps, steps.begin() + static_cast<std::ptrdiff_t>(count), std::greater{},
                                 [](const Step& step) { return std::pair(step.duration_ns, ~step.depth); });
        steps.resize(count);
    }
}

Timeline Steps::timeline(const CallGraph& graph) const {
    constexpr std::size_t kMostRows = 24;
    const Step call = steps_.back();
    std::vector<Step> inside;
    std::ranges::copy_if(steps_, std::back_inserter(inside),
                         [&](const Step& step) { return step.start_ns >= call.start_ns && step.depth >= call.depth; });
    keep_longest(inside, kMostRows);
    std::ranges::sort(inside, {}, [](const Step& step) { return std::pair(step.start_ns, step.depth); });
    Timeline rows;
    for (const Step& step : inside) {
        const Function& function = graph.functions[step.function];
        rows.push_back({function.name, step.depth - call.depth, step.start_ns - call.start_ns, step.duration_ns,
                        function.role == Role::wait});
    }
    return rows;
}

FunctionId Steps::main_wait(const CallGraph& graph, std::uint64_t from_ns, std::uint64_t to_ns,
                            std::uint64_t waited_ns) const {
    std::map<FunctionId, std::uint64_t> times_ns;
    for (const Step& step : steps_) {
        const Function& function = graph.functions[step.function];
        if (function.role == Role::wait && function.subsystem != "cpu" && step.start_ns >= from_ns &&
            step.start_ns < to_ns) {
            times_ns[step.function] += step.duration_ns;
            if (times_ns[step.function] * 3 >= waited_ns * 2) {
                return step.function;
            }
        }
    }
    return kNone;
}

}  // namespace inquest::trace
