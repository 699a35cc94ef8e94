#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <vector>

namespace inquest::trace {

using ReasonId = std::uint32_t;

struct Amount {
    ReasonId reason = 0;
    bool is_sample = false;  // then it is no time of its own, but says how time on a CPU divides
    std::uint64_t ns = 0;
};

// Sorted by reason, each once.
using Mix = std::vector<Amount>;

void add_to(Mix& mix, const Amount& amount);

// What the time went to on the critical path that ends at one thread, as slices that follow each other.
class Path {
public:
    struct Slice {
        std::uint64_t from_ns = 0;
        std::uint64_t to_ns = 0;
        Mix mix;
    };

    void add(Slice slice) { slices_.push_back(std::move(slice)); }
    // Its slices between two times. One that is cut keeps its proportions.
    std::vector<Slice> between(std::uint64_t from_ns, std::uint64_t to_ns) const;
    Mix total() const;
    // These take the place of all that it has from their start on.
    void end_with(std::vector<Slice> slices);
    std::uint64_t start_ns() const { return slices_.empty() ? 0 : slices_.front().from_ns; }

    // A path is only ever cut where another thread fell asleep. So slices are joined, once they are many, wherever no
    // sleep that still lasts began.
    void shorten(const std::multiset<std::uint64_t>& sleeps_ns);

private:
    void join_where(const std::function<bool(const Slice&, const Slice&)>& may_join);

    std::vector<Slice> slices_;
    std::size_t shortened_to_ = 0;
};

}  // namespace inquest::trace
