#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "base/clock.h"

namespace inquest {

struct Novelty {
    enum class Of { value, average, time_of_day, jitter };

    Of of = Of::value;
    double value = 0;
    double usual = 0;

    // The same two of the running mean or the jitter, if that is what is new.
    double figure = 0;
    double usual_figure = 0;
};

// All that is fitted. lab/data/nab.py chooses it by cross-validation.
struct NoveltyRule {
    double near = 0.06;  // As a share of the distance from the centre.
    std::uint32_t quiet_samples = 30;
    bool favours_records = true;                          // Beyond all that was seen, half the distance is enough.
    std::array<bool, 4> views{true, false, true, false};  // In the order of Novelty::Of.
};

// Notices behaviour not seen before. It asks how far a sample is from the nearest of the last 8,000, in four views
// of the series: its value, its running mean, its distance from this hour's seasonal profile, and its jitter.
class NoveltyDetector {
public:
    explicit NoveltyDetector(const NoveltyRule& rule = {}) : rule_(rule) {}

    std::optional<Novelty> add(Seconds time, double value);

    void save(std::string& out) const;
    void load(ByteReader& in);

private:
    // The values that one view has taken, thinned to a bounded set of landmarks.
    class Memory {
    public:
        // How far the value is from all that is remembered. Up to 1 is near.
        double visit(double value, std::uint32_t sample, double least_distance, const NoveltyRule& rule);
        double centre() const { return centre_; }

        void save(std::string& out) const;
        void load(ByteReader& in);

    private:
        struct Landmark {
            float value;
            std::uint32_t last_visit;
        };

        std::vector<Landmark> landmarks_;  // In rising order.
        double centre_ = 0;
        double spread_ = 0;
    };

    struct Profile {
        double mean = 0;
        std::uint32_t samples = 0;
    };

    double distance_from_profile(Seconds time, double value);

    NoveltyRule rule_;
    std::uint32_t samples_ = 0;
    std::uint32_t quiet_until_ = 0;
    Seconds first_time_ = 0;
    double previous_ = 0;
    double average_ = 0;
    double off_profile_ = 0;
    double jitter_ = 0;
    std::array<Profile, 24> profiles_;
    std::array<Memory, 4> memories_;  // In the order of Novelty::Of.
};

}  // namespace inquest
