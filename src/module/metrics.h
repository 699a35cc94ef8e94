// What a subject adds to /metrics.
#pragma once

#include <functional>

#include "core/config.h"
#include "core/history.h"
#include "format/prometheus/writer.h"

namespace inquest {

// How many values of a label have series of their own. The rest count as (other).
constexpr std::size_t kSeriesOfALabel = 50;

// Running totals of one dataset, from the frames that pass through this process. Its callers take turns.
class DatasetCounters {
public:
    virtual ~DatasetCounters() = default;

    virtual const Dataset& dataset() const = 0;

    // What the rows are summed by before they are counted.
    virtual std::vector<std::string> keys(const Config& config) const = 0;

    // The rows may have waited for a late name, and so have the keys of an earlier configuration.
    virtual void count(const Rows& rows, const Config& config) = 0;

    virtual void write(MetricsWriter& out) = 0;
};

// What history says about the present. If `write` throws, its series are left out, and inquest_query_success says so.
struct Gauges {
    std::string name;
    bool needs_all_hosts = false;  // An agent that sends to a hub sees neither the switches nor the other agents.
    std::function<void(MetricsWriter& out, const History& history, const Config& config, Seconds now)> write;
};

// To Prometheus an empty label is no label.
inline std::string_view label_of(std::string_view name) {
    return name.empty() ? "(unknown)" : name;
}

}  // namespace inquest
