#include "alerting/detect/novelty.h"

#include <algorithm>
#include <cmath>

#include "alerting/detect/saving.h"

namespace inquest {
namespace {

// Spans are in samples.
constexpr std::uint32_t kNoveltyWarmUp = 100;
constexpr std::uint32_t kRemembered = 8000;
constexpr std::size_t kMaxLandmarks = 128;
constexpr double kSpreadsNearCentre = 3;
constexpr std::uint32_t kCentreSpan = 1000;
constexpr std::uint32_t kAverageSpan = 24;
constexpr std::uint32_t kProfileSpan = 60;
constexpr Seconds kProfileFormsIn = 5 * kDay;

// A plain mean at first, and an exponential one once there are `span` samples.
void follow(double& mean, double value, std::uint32_t samples, std::uint32_t span) {
    mean += (value - mean) / std::clamp<std::uint32_t>(samples, 1, span);
}

}  // namespace

double NoveltyDetector::Memory::visit(double value, std::uint32_t sample, double least_distance,
                                      const NoveltyRule& rule) {
    if (sample % 16 == 0) {
        std::erase_if(landmarks_, [&](const Landmark& landmark) { return sample - landmark.last_visit > kRemembered; });
    }

    // "Near" grows with the distance from the centre, so one huge spike hides no smaller one.
    const double near = rule.near * (std::abs(value - centre_) + kSpreadsNearCentre * spread_) + least_distance;
    const auto above = std::partition_point(landmarks_.begin(), landmarks_.end(),
                                            [&](const Landmark& landmark) { return landmark.value < value; });
    const bool is_record = above == landmarks_.begin() || above == landmarks_.end();
    auto nearest = above;
    if (above != landmarks_.begin() && (above == landmarks_.end() || value - above[-1].value < above->value - value)) {
        --nearest;
    }
    const double distance = nearest == landmarks_.end() ? INFINITY : std::abs(value - nearest->value);

    if (distance <= near / 4) {
        nearest->last_visit = sample;
    } else {
        landmarks_.insert(above, {static_cast<float>(value), sample});
        if (landmarks_.size() > kMaxLandmarks) {
            // The one that its neighbours stand in for best.
            const auto room = [](const Landmark& landmark) { return (&landmark)[1].value - (&landmark)[-1].value; };
            landmarks_.erase(std::min_element(landmarks_.begin() + 1, landmarks_.end() - 1,
                                              [&](const Landmark& a, const Landmark& b) { return room(a) < room(b); }));
        }
    }
    follow(centre_, value, sample, kCentreSpan);
    follow(spread_, std::abs(value - centre_), sample, kCentreSpan);
    return distance / near / (is_record && rule.favours_records ? 0.5 : 1);
}

double NoveltyDetector::distance_from_profile(Seconds time, double value) {
    auto& profile = profiles_[(time - round_down(time, kDay)) / kHour];
    const double distance = profile.samples == 0 ? 0 : value - profile.mean;
    profile.samples = std::min(profile.samples + 1, kProfileSpan);
    follow(profile.mean, value, profile.samples, kProfileSpan);
    return distance;
}

std::optional<Novelty> NoveltyDetector::add(Seconds time, double value) {
    first_time_ = ++samples_ == 1 ? time : first_time_;
    follow(average_, value, samples_, kAverageSpan);
    follow(off_profile_, distance_from_profile(time, value), samples_, kAverageSpan);
    follow(jitter_, samples_ == 1 ? 0 : std::abs(value - previous_), samples_, kAverageSpan);
    previous_ = value;

    const double usual = memories_.front().centre();
    const double rounding = 1e-6 * std::max({std::abs(value), std::abs(usual), 1e-30});
    const std::array views{value, average_, off_profile_, jitter_};
    Novelty novelty{.value = value, .usual = usual};
    double furthest = 0;
    double squares = 0;
    for (std::size_t view = 0; view < views.size(); ++view) {
        const auto of = static_cast<Novelty::Of>(view);
        const double distance = rule_.views[view] ? memories_[view].visit(views[view], samples_, rounding, rule_) : 0;
        if (of != Novelty::Of::time_of_day || time - first_time_ >= kProfileFormsIn) {
            squares += distance * distance;
            novelty.of = distance > furthest ? of : novelty.of;
            furthest = std::max(furthest, distance);
        }
    }
    if (squares <= 1 || samples_ <= std::max(kNoveltyWarmUp, quiet_until_)) {
        return std::nullopt;
    }
    quiet_until_ = samples_ + rule_.quiet_samples;
    const auto shown =
        static_cast<std::size_t>(novelty.of == Novelty::Of::time_of_day ? Novelty::Of::value : novelty.of);
    novelty.figure = views[shown];
    novelty.usual_figure = memories_[shown].centre();
    return novelty;
}

void NoveltyDetector::Memory::save(std::string& out) const {
    put_real(out, centre_);
    put_real(out, spread_);
    put_number(out, landmarks_.size());
    for (const auto& landmark : landmarks_) {
        put_short_real(out, landmark.value);
        put_number(out, landmark.last_visit);
    }
}

void NoveltyDetector::Memory::load(ByteReader& in) {
    centre_ = read_real(in);
    spread_ = read_real(in);
    landmarks_.resize(in.count());
    for (auto& landmark : landmarks_) {
        landmark.value = read_short_real(in);
        landmark.last_visit = in.number();
    }
}

void NoveltyDetector::save(std::string& out) const {
    put_number(out, samples_);
    put_number(out, quiet_until_);
    put_number(out, first_time_);
    for (const double value : {previous_, average_, off_profile_, jitter_}) {
        put_real(out, value);
    }
    for (const auto& profile : profiles_) {
        put_real(out, profile.mean);
        put_number(out, profile.samples);
    }
    for (const auto& memory : memories_) {
        memory.save(out);
    }
}

void NoveltyDetector::load(ByteReader& in) {
    samples_ = in.number();
    quiet_until_ = in.number();
    first_time_ = static_cast<Seconds>(in.number());
    for (double* value : {&previous_, &average_, &off_profile_, &jitter_}) {
        *value = read_real(in);
    }
    for (auto& profile : profiles_) {
        profile.mean = read_real(in);
        profile.samples = in.number();
    }
    for (auto& memory : memories_) {
        memory.load(in);
    }
}

}  // namespace inquest
