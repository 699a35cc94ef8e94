#pragma once

#include <array>
#include <unordered_map>

#include "alerting/detect/baseline.h"
#include "core/history.h"

namespace inquest {

// What went with a series' samples: it tells a shift's cause. NaN is unknown.
struct Circumstances {
    enum Figure { ops, bytes, busy_ns, latency_ns, queue_ns, network_ns, server_ns, figure_count };

    std::array<double, figure_count> figures;

    Circumstances();
    double& operator[](Figure figure) { return figures[figure]; }
    double operator[](Figure figure) const { return figures[figure]; }
};

class WatchedSeries {
public:
    explicit WatchedSeries(Baseline baseline) : baseline_(std::move(baseline)) {}

    // `is_unusual`: another series shows that these circumstances are not the usual ones.
    Observation add(Seconds time, double value, const Circumstances& with = {}, bool is_unusual = false);

    // Takes the present level and circumstances as the usual ones.
    void accept();

    const ShiftDetector& shifts() const { return baseline_.shifts(); }
    const Circumstances& usual() const { return usual_; }
    const Circumstances& lately() const { return lately_; }

    // Of the last few samples against the usual. NaN if unknown.
    double ratio(Circumstances::Figure figure) const { return lately_[figure] / usual_[figure]; }

private:
    friend class Baselines;

    Baseline baseline_;
    Circumstances usual_;
    Circumstances lately_;
    std::uint64_t calm_samples_ = 0;
    Seconds saved_time_ = 0;
    bool saved_shifted_ = false;
};

// The series that are watched, by name, and their records in the store.
class Baselines {
public:
    Baselines(const History& history, Seconds now);

    // They bound the memory of an agent and of a hub.
    static constexpr std::size_t kMostOfAgent = 4000;
    static constexpr std::size_t kMostOfHub = 100'000;
    void set_limit(std::size_t series) { limit_ = series; }
    std::size_t limit() const { return limit_; }

    // Makes it if need be. Nothing while the limit is reached, unless the configuration itself asks for it.
    WatchedSeries* series(const std::string& name, const BaselineRule& rule, bool is_configured = false);

    // Whether a series has been refused since the records were last taken.
    bool is_crowded() const { return is_crowded_; }

    bool knows(const std::string& name) const { return series_.contains(name) || stored_.contains(name); }

    // Those that are due: a young one often, an old one every half hour, and any that has begun or ended a shift.
    std::vector<Record> take_records(Seconds now, bool all);

private:
    void forget_idle(Seconds before, std::vector<Record>& records);

    std::unordered_map<std::string, WatchedSeries> series_;
    std::unordered_map<std::string, Record> stored_;  // Not seen since the start.
    bool is_crowded_ = false;
    std::size_t limit_ = kMostOfAgent;
};

}  // namespace inquest
