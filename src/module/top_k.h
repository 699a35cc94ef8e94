#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace inquest {

// Counters for a bounded number of names; the rest count as (other). No counter ever falls, and whatever is added
// raises exactly one of them. A name that is much heavier of late takes the place of the lightest one.
class TopK {
public:
    using Counters = std::map<std::string, std::vector<std::uint64_t>, std::less<>>;

    explicit TopK(std::size_t places) : places_(places) {}

    // `values` has the same length in every call.
    void add(std::string_view name, std::uint64_t weight, std::span<const std::uint64_t> values);

    // Gives out places, and then books what was added since the last call. A newcomer thus has all that it did.
    const Counters& settle();

private:
    struct Waiting {
        std::uint64_t weight = 0;
        std::vector<std::uint64_t> values;
    };

    void make_room_for(const std::string& name, std::uint64_t weight);

    std::size_t places_;
    std::map<std::string, Waiting, std::less<>> waiting_;
    std::map<std::string, double> recent_weights_;  // Of the names that have a place.
    Counters counters_;
};

}  // namespace inquest
