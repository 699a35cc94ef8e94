#include "trace/account/account.h"

#include <algorithm>
#include <array>
#include <map>

namespace inquest::trace {

std::string_view use_name(Use use) {
    static constexpr std::array<std::string_view, 12> kNames{"user", "kernel", "running", "disk",  "rpc", "network",
                                                             "lock", "pipe",   "child",   "timer", "cpu", "other"};
    return kNames.at(static_cast<std::size_t>(use));
}

std::string object_of(const Reason& reason) {
    auto text = reason.on.empty() ? reason.what : reason.what + " " + reason.on;
    if (!reason.by.empty()) {
        const bool is_held = reason.use == Use::lock;
        text += (is_held ? ", released by " : ", with ") + reason.by + (is_held ? "" : " at its other end");
    }
    return text;
}

std::string label_of(const Reason& reason) {
    switch (reason.use) {
        case Use::user: return "running user code";
        case Use::kernel: return reason.on.empty() ? "running " + reason.what : "running in the kernel's " + reason.on;
        case Use::running: return "running";
        default: return "waiting for " + object_of(reason);
    }
}

std::vector<Part> by_label(const std::vector<Part>& parts) {
    std::map<std::string, std::vector<const Part*>> groups;
    for (const Part& part : parts) {
        groups[label_of(part.reason)].push_back(&part);
    }
    std::vector<Part> joined;
    for (const auto& [label, members] : groups) {
        Part whole{.reason = (*std::ranges::max_element(members, {}, &Part::total_ns))->reason};
        for (const Part* part : members) {
            whole.total_ns += part->total_ns;
            whole.count += part->count;
            whole.longest_ns = std::max(whole.longest_ns, part->longest_ns);
        }
        for (const auto detail : {&Reason::request, &Reason::via, &Reason::call, &Reason::program, &Reason::held_up}) {
            std::map<std::string_view, std::uint64_t> times_ns;
            for (const Part* part : members) {
                times_ns[part->reason.*detail] += part->total_ns;
            }
            const auto most = std::ranges::max_element(times_ns, {}, [](const auto& entry) { return entry.second; });
            whole.reason.*detail = most->second * 3 >= whole.total_ns * 2 ? most->first : "";
        }
        joined.push_back(std::move(whole));
    }
    std::ranges::stable_sort(joined, std::greater{}, &Part::total_ns);
    return joined;
}

}  // namespace inquest::trace
