// usage: simulate calm|slowed|agent SHAPE SEED SERIES SECONDS
//        simulate compare SHAPE SEED TRIALS SECONDS PERCENT
// Simulated NFS latency, one sample a second, through the product's own detectors. Prints a line for each series or
// trial; lab/data/simulated.py reads them.
//   calm     the rises that an agent's latency detector found. Each page takes one.
//   slowed   the samples from a slow-down of 3 times, after SECONDS of calm, to its detection; 0 if there was none
//   agent    the pages and the notices of a whole watcher, for tenants on one server
//   compare  whether the two halves differ, and whether in mean latency, with the second one PERCENT slower
#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include <fmt/core.h>

#include "alerting/simulation.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "io/query/compare.h"
#include "io/rules/made_up_requests.h"
#include "io/rules/rules.h"

namespace inquest {
namespace {

// The logarithm of a second's mean latency is the sum of these.
struct NoiseShape {
    std::string_view name;
    double white = 0.1;  // Standard deviations.
    double wander = 0;
    double wander_seconds = 1;  // The time in which it forgets.
    double spikes = 0;          // The share of seconds that begin a spike of up to 20 times.
    int longest_spike = 1;
    double daily = 0;  // Amplitude.
};

constexpr std::array kShapes{
    NoiseShape{"steady"},
    NoiseShape{.name = "noisy", .white = 0.3},
    NoiseShape{.name = "spiky", .spikes = 0.02},
    NoiseShape{.name = "bursty", .spikes = 0.001, .longest_spike = 4},
    NoiseShape{.name = "wandering", .wander = 0.1, .wander_seconds = 10},
    NoiseShape{.name = "drifting", .wander = 0.15, .wander_seconds = 100},
    NoiseShape{.name = "daily", .wander = 0.05, .wander_seconds = 30, .daily = 0.5},
};

class Noise {
public:
    Noise(const NoiseShape& shape, std::uint64_t seed)
        : shape_(shape), random_(seed), memory_(std::exp(-1 / shape.wander_seconds)) {
        wander_ = normal_(random_);
        time_ = static_cast<Seconds>(random_() % kDay);
    }

    double next() {
        wander_ = memory_ * wander_ + std::sqrt(1 - memory_ * memory_) * normal_(random_);
        if (--spike_left_ <= 0) {
            spike_ = uniform_(random_) < shape_.spikes ? 3 * uniform_(random_) : 0;
            spike_left_ = spike_ > 0 ? 1 + static_cast<int>(random_() % shape_.longest_spike) : 0;
        }
        const double day = std::sin(2 * std::numbers::pi * static_cast<double>(++time_) / kDay);
        return std::exp(shape_.white * normal_(random_) + shape_.wander * wander_ + spike_ + shape_.daily * day);
    }

private:
    NoiseShape shape_;
    std::mt19937_64 random_;
    std::normal_distribution<> normal_;
    std::uniform_real_distribution<> uniform_;
    double memory_;
    double wander_ = 0;
    double spike_ = 0;
    int spike_left_ = 0;
    Seconds time_ = 0;
};

constexpr double kUsualNs = 2e6;

int count_rises(ShiftDetector& detector, Noise& noise, Seconds seconds) {
    int rises = 0;
    for (Seconds time = 0; time < seconds; ++time) {
        const auto shift = detector.add(time, kUsualNs * noise.next());
        rises += shift && shift->rise && shift->detected_at == time ? 1 : 0;
    }
    return rises;
}

Seconds samples_to_detection(Noise& noise, Seconds calm) {
    ShiftDetector detector(kLatencyRule.shift);
    count_rises(detector, noise, calm);
    for (Seconds sample = 1; sample <= kMinute; ++sample) {
        if (const auto shift = detector.add(calm + sample - 1, 3 * kUsualNs * noise.next()); shift && shift->rise) {
            return sample;
        }
    }
    return 0;
}

// Four streams that each wait for their last request, so IOps fall as latency rises.
MadeUpRequests requests_at(double factor, std::string user = "acme") {
    return {std::move(user), static_cast<std::uint64_t>(2000 / factor), 0.1 * factor, 0.4 * factor, 1.5 * factor};
}

void watch_agent(std::vector<Noise>& tenants, Seconds seconds) {
    Simulation agent({storage_rule()}, {.own_host = "a"});
    agent.look_every = kMinute;
    agent.keep = 0;
    agent.live(seconds, [&] {
        std::vector<MadeUpRequests> all;
        all.reserve(tenants.size());
        for (auto& noise : tenants) {
            all.push_back(requests_at(noise.next(), std::to_string(all.size())));
        }
        agent.store.add("a", storage_frame(agent.now, all));
    });
    fmt::print("{} {}\n", agent.findings(kPage).size(), agent.findings(kNotice).size());
}

void compare_halves(Noise& noise, Seconds seconds, double second_half) {
    MemoryHistory history;
    const TimeRange range{Simulation::kStart, Simulation::kStart + seconds};
    history.add("a", {.start = range.since, .coverage = {{"nfs", range}}});
    for (Seconds time = 0; time < seconds; ++time) {
        Frame frame{.start = range.since + time};
        requests_at(noise.next() * (2 * time < seconds ? 1 : second_half)).add_requests_to(frame);
        history.add("a", std::move(frame));
    }
    const auto table =
        answer({compare_query()}, {.command = "compare", .range = range, .now = range.until}, history, {});
    fmt::print("{:d} {:d}\n", table.figure("changed") == Cell(std::int64_t{1}),
               table.at(1, "verdict") == Cell("higher"));
}

void simulate(const std::vector<std::string_view>& words) {
    const auto number = [&](std::size_t place) { return parse_number<std::int64_t>(words.at(place)).value_or(0); };
    const auto* shape = std::ranges::find(kShapes, words.size() < 5 ? "" : words[1], &NoiseShape::name);
    if (shape == kShapes.end()) {
        throw bad_input("usage: simulate calm|slowed|agent|compare SHAPE SEED COUNT SECONDS [PERCENT]");
    }
    std::vector<Noise> all;
    all.reserve(number(3));
    for (std::int64_t i = 0; i < number(3); ++i) {
        all.emplace_back(*shape, (number(2) * 100 + (shape - kShapes.begin())) * 1'000'000 + i);
    }
    if (words[0] == "agent") {
        watch_agent(all, number(4));
        return;
    }
    for (auto& noise : all) {
        if (ShiftDetector detector(kLatencyRule.shift); words[0] == "calm") {
            fmt::print("{}\n", count_rises(detector, noise, number(4)));
        } else if (words[0] == "slowed") {
            fmt::print("{}\n", samples_to_detection(noise, number(4)));
        } else {
            compare_halves(noise, number(4), 1 + static_cast<double>(number(5)) / 100);
        }
    }
}

}  // namespace
}  // namespace inquest

int main(int count, char** words) {
    try {
        inquest::simulate({words + 1, words + count});
        return 0;
    } catch (const std::exception& error) {
        inquest::log_error(error);
        return 1;
    }
}
