#pragma once

#include <unordered_map>

#include "core/sites.h"
#include "links/flows/flow_record.h"

namespace inquest::flows {

std::string_view name_of(Format format);

// Sums records by pair of addresses, each spread over its seconds. Under pressure the lightest pairs lose their port,
// then their addresses, so that its memory is bounded and its totals stay.
class FlowTable {
public:
    // Of a longer flow, only the share of its last hour is kept.
    static constexpr std::int64_t kLongestFlowNs = (kHour + kMinute) * kNsPerSecond;

    // Both must outlive it.
    FlowTable(const Sites& sites, const std::vector<std::string>& switch_names)
        : sites_(&sites), switch_names_(&switch_names) {}

    void add(std::size_t switch_number, const FlowRecord& record);

    // How many frames `move_to` would write, at most.
    Seconds span() const { return series_.empty() ? 0 : touched_.length(); }

    // Writes about `most_rows` rows at most, and is empty afterwards.
    void move_to(Tick& tick, std::size_t most_rows);

private:
    enum class Detail : std::uint8_t { all, addresses, sites, none };

    // It has no padding, so that its bytes can be hashed.
    struct Key {
        Address source;
        Address destination;
        std::uint32_t input = 0;
        std::uint32_t output = 0;
        std::uint32_t rate = 0;
        std::uint32_t switch_number = 0;
        std::uint32_t hour = 0;         // Of the flow's end. It keeps a series short when the clock is set.
        std::uint16_t source_site = 0;  // 0, or one more than its place among the sites.
        std::uint16_t destination_site = 0;
        std::uint16_t port = 0;
        std::uint16_t protocol = 0;
        Format format{};
        Observed observed{};
        Detail detail{};
        std::uint8_t zero = 0;

        bool operator==(const Key&) const = default;
    };

    struct KeyHash {
        std::size_t operator()(const Key& key) const;
    };

    using Counts = std::array<double, 3>;  // The first measures of the dataset.

    // By how much each second's counts exceed those of the second before. So a long flow costs no more than a short
    // one.
    struct Series {
        Seconds first = 0;
        std::vector<Counts> steps;
        double weight = 0;

        void reach(TimeRange range);
        void add(const Series& other);
        std::size_t cost() const { return steps.size() + 4; }
    };

    std::uint16_t site_number(const Address& address);
    static Key coarser(Key key, Detail detail);
    void shrink(std::size_t most_cost);
    void write(Tick& tick, const Key& key, const Series& series) const;

    const Sites* sites_;
    const std::vector<std::string>* switch_names_;
    std::unordered_map<std::string_view, std::uint16_t> site_numbers_;
    std::unordered_map<Key, Series, KeyHash> series_;
    std::size_t cost_ = 0;
    TimeRange touched_;
};

}  // namespace inquest::flows
