#pragma once

#include <optional>
#include <span>
#include <vector>

#include "alerting/detect/seasonality.h"

namespace inquest {

// What differs between kinds of series. None of it is for users to tune.
struct ShiftRule {
    double negligible = 0;    // Values well below this are all alike. 0: a twentieth of the first values' size.
    std::size_t window = 10;  // A shift holds in all but a fifth of this many samples.
    Seconds max_gap = 0;      // Samples further apart do not belong to one shift. 0: any distance.

    // When a shift becomes the usual level, if it also has six windows of samples.
    Seconds accept_rise_after = 6 * kHour;
    Seconds accept_fall_after = 6 * kHour;
};

struct Shift {
    bool rise = true;
    Seconds started_at = 0;
    Seconds detected_at = 0;
    double usual = 0;
    double level = 0;  // When it was detected.
    std::optional<Seconds> ended_at;
    bool became_usual = false;
};

// Finds sustained shifts: most of the latest samples lie beyond twice (or half) the usual level, and beyond what the
// series' own running median wanders by. It works on logarithms, where latencies and rates have even noise.
class ShiftDetector {
public:
    explicit ShiftDetector(const ShiftRule& rule) : rule_(rule), scale_(rule.negligible) {}

    // The shift that this sample belongs to or ends.
    std::optional<Shift> add(Seconds time, double value);

    // Takes the present level as the usual one.
    void accept();

    bool is_ready() const { return learned_ > 0; }
    bool is_shifted() const { return shift_.has_value(); }
    std::uint64_t samples() const { return learned_; }

    // Whether the latest sample lies beyond the threshold.
    bool is_far_off() const;

    // Whether it lies so far out that it would not end a shift.
    bool may_be_shifting() const;

    // Whether it belongs to a shift, or may be the start of one.
    bool is_unsettled() const { return is_shifted() || is_far_off(); }
    double usual() const { return from_level(centre_); }
    double lately() const { return from_level(recent_.empty() ? centre_ : median_level(latest())); }

    void save(std::string& out) const;
    void load(ByteReader& in);

private:
    struct Sample {
        Seconds time;
        double level;
    };

    static double median_level(std::span<const Sample> samples);
    std::span<const Sample> latest() const;
    double to_level(double value) const;
    double from_level(double level) const;
    double threshold() const;
    void warm_up(Seconds time, double value);
    void learn();
    void look_for_shift(Seconds time);
    std::optional<Shift> follow_shift(Seconds time);

    ShiftRule rule_;
    double scale_;
    double centre_ = 0;
    double variance_ = 0;  // Of the running median.
    std::uint64_t learned_ = 0;
    std::uint64_t shifted_samples_ = 0;
    std::vector<Sample> recent_;  // Up to two windows. While warming up, their levels are plain values.
    std::optional<Shift> shift_;
    Seasonality seasonality_;
};

}  // namespace inquest
