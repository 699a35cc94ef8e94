#include "trace/account/path.h"

#include <algorithm>
#include <iterator>

#include "base/apportion.h"

namespace inquest::trace {
namespace {

constexpr std::size_t kSlicesOfSlack = 16;
constexpr std::size_t kMostSlices = 256;

Mix part_of(const Mix& mix, std::uint64_t part_ns, std::uint64_t whole_ns) {
    Mix part;
    // Rounding the running sum lets the times add up exactly.
    std::uint64_t sum_ns = 0;
    for (Amount amount : mix) {
        if (amount.is_sample) {
            amount.ns = scaled(amount.ns, part_ns, whole_ns);
        } else {
            const auto before_ns = scaled(sum_ns, part_ns, whole_ns);
            sum_ns += amount.ns;
            amount.ns = scaled(sum_ns, part_ns, whole_ns) - before_ns;
        }
        part.push_back(amount);
    }
    return part;
}

}  // namespace

void add_to(Mix& mix, const Amount& amount) {
    const auto place = std::ranges::lower_bound(mix, amount.reason, {}, &Amount::reason);
    if (place != mix.end() && place->reason == amount.reason) {
        place->ns += amount.ns;
    } else {
        mix.insert(place, amount);
    }
}

std::vector<Path::Slice> Path::between(std::uint64_t from_ns, std::uint64_t to_ns) const {
    std::vector<Slice> found;
    for (auto slice = std::ranges::upper_bound(slices_, from_ns, {}, &Slice::to_ns);
         slice != slices_.end() && slice->from_ns < to_ns; ++slice) {
        const auto start_ns = std::max(slice->from_ns, from_ns);
        const auto end_ns = std::min(slice->to_ns, to_ns);
        const auto whole_ns = slice->to_ns - slice->from_ns;
        found.push_back(
            {start_ns, end_ns,
             end_ns - start_ns == whole_ns ? slice->mix : part_of(slice->mix, end_ns - start_ns, whole_ns)});
    }
    return found;
}

void Path::end_with(std::vector<Slice> slices) {
    if (!slices.empty()) {
        slices_ = between(0, slices.front().from_ns);
        std::ranges::move(slices, std::back_inserter(slices_));
    }
}

Mix Path::total() const {
    Mix sum;
    for (const Slice& slice : slices_) {
        for (const Amount& amount : slice.mix) {
            add_to(sum, amount);
        }
    }
    return sum;
}

void Path::join_where(const std::function<bool(const Slice&, const Slice&)>& may_join) {
    std::vector<Slice> joined;
    for (Slice& slice : slices_) {
        if (joined.empty() || !may_join(joined.back(), slice)) {
            joined.push_back(std::move(slice));
            continue;
        }
        joined.back().to_ns = slice.to_ns;
        for (const Amount& amount : slice.mix) {
            add_to(joined.back().mix, amount);
        }
    }
    slices_ = std::move(joined);
}

void Path::shorten(const std::multiset<std::uint64_t>& sleeps_ns) {
    if (slices_.size() < (2 * shortened_to_) + kSlicesOfSlack) {
        return;
    }
    join_where([&](const Slice& first, const Slice& second) {
        const auto next = sleeps_ns.upper_bound(first.from_ns);
        return next == sleeps_ns.end() || *next >= second.to_ns;
    });
    if (slices_.size() > kMostSlices) {
        const auto short_ns = (slices_.back().to_ns - slices_.front().from_ns) / (kMostSlices / 4);
        join_where([&](const Slice& first, const Slice& second) { return second.to_ns - first.from_ns <= short_ns; });
    }
    shortened_to_ = slices_.size();
}

}  // namespace inquest::trace
