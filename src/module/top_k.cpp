#include "module/top_k.h"

#include <algorithm>

#include "core/dataset.h"

namespace inquest {
namespace {

// Bounds memory while nobody scrapes.
constexpr std::size_t kMostWaitingNames = 4096;

// Both keep names of like weight from trading places, since each trade starts a series in Prometheus.
constexpr double kLeadToTakeAPlace = 2;
constexpr double kMemoryOfWeight = 0.9;

void add_each(std::vector<std::uint64_t>& sums, std::span<const std::uint64_t> values) {
    sums.resize(values.size());
    std::transform(sums.begin(), sums.end(), values.begin(), sums.begin(), std::plus<>());
}

}  // namespace

void TopK::add(std::string_view name, std::uint64_t weight, std::span<const std::uint64_t> values) {
    auto entry = waiting_.find(name);
    if (entry == waiting_.end()) {
        const bool fits = waiting_.size() < kMostWaitingNames || counters_.contains(name);
        entry = waiting_.try_emplace(std::string(fits ? name : kOther)).first;
    }
    entry->second.weight += weight;
    add_each(entry->second.values, values);
}

void TopK::make_room_for(const std::string& name, std::uint64_t weight) {
    if (recent_weights_.size() >= places_) {
        const auto lightest = std::min_element(recent_weights_.begin(), recent_weights_.end(),
                                               [](const auto& a, const auto& b) { return a.second < b.second; });
        if (lightest == recent_weights_.end() || static_cast<double>(weight) <= lightest->second * kLeadToTakeAPlace) {
            return;
        }
        counters_.erase(lightest->first);
        recent_weights_.erase(lightest);
    }
    recent_weights_[name] = static_cast<double>(weight);
}

const TopK::Counters& TopK::settle() {
    for (auto& [name, weight] : recent_weights_) {
        const auto entry = waiting_.find(name);
        weight =
            std::max(weight * kMemoryOfWeight, entry == waiting_.end() ? 0 : static_cast<double>(entry->second.weight));
    }
    std::vector<std::pair<std::uint64_t, std::string>> newcomers;
    for (const auto& [name, entry] : waiting_) {
        if (name != kOther && !recent_weights_.contains(name)) {
            newcomers.emplace_back(entry.weight, name);
        }
    }
    std::sort(newcomers.begin(), newcomers.end(), std::greater<>());
    for (const auto& [weight, name] : newcomers) {
        make_room_for(name, weight);
    }
    for (const auto& [name, entry] : waiting_) {
        add_each(counters_[recent_weights_.contains(name) ? name : std::string(kOther)], entry.values);
    }
    waiting_.clear();
    return counters_;
}

}  // namespace inquest
