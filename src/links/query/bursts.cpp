#include "links/query/bursts.h"

namespace inquest {
namespace {

constexpr double kLeastPeakOverMean = 1.5;
constexpr double kMostOfBursts = 0.6;
constexpr double kTimesLess = 3;

class BurstFinder {
public:
    BurstFinder(const LinkSeries& series, const ledger::Names& classes, double capacity, const StepList& lossy,
                const StepList& around, TimeRange asked)
        : series_(series),
          classes_(classes),
          capacity_(capacity),
          lossy_(lossy),
          around_(around),
          asked_(asked),
          all_(streams_where(series, [&](const Stream& stream) { return is_within(stream, classes); })) {}

    Bursts find() {
        choose_burster();
        if (peak_ == 0 || !is_the_reason()) {
            return {};
        }
        return {steps_, name_cause()};
    }

private:
    // Those whose peaks together reach the capacity, if any do.
    std::vector<const Stream*> bursting_in(std::size_t step) const {
        const double seconds = series_.steps[step].seconds;
        double rate = 8 * all_[step].offered / seconds;
        std::vector<const Stream*> peaked;
        for (const auto& stream : series_.streams) {
            const Amounts& own = stream.steps[step];
            const double mean = 8 * own.offered / seconds;
            // A transfer that always has data waiting is held to a rate, however it leaves its host.
            if (is_within(stream, classes_) && own.waiting_seconds < seconds / 2 &&
                own.peak_bits_per_second >= std::max(kLeastPeakOverMean * mean, capacity_ / 5)) {
                rate += own.peak_bits_per_second - mean;
                peaked.push_back(&stream);
            }
        }
        return rate >= ledger::kFullLink * capacity_ ? peaked : std::vector<const Stream*>{};
    }

    void choose_burster() {
        std::map<const Stream*, double> offers;
        for (const auto step : lossy_) {
            for (const Stream* stream :
                 series_.steps[step].range.overlaps(asked_) ? bursting_in(step) : std::vector<const Stream*>{}) {
                offers[stream] += stream->steps[step].offered;
            }
        }
        if (offers.empty()) {
            return;
        }
        largest_ = std::ranges::max_element(offers, {}, [](const auto& each) { return each.second; })->first;
        const auto is_own = [&](const Stream* stream) { return stream->party.is_same_work(largest_->party); };
        const auto steps =
            steps_where(lossy_, [&](std::size_t step) { return std::ranges::any_of(bursting_in(step), is_own); });
        user_ = largest_->person;
        own_ = streams_where(
            series_, [&](const Stream& stream) { return is_within(stream, classes_) && stream.person == user_; });
        // A flood that loses as much without a peak is only uneven.
        const auto is_flood = [&](std::size_t step, std::size_t beside) {
            return has_step(lossy_, beside) && !has_step(steps, beside) &&
                   own_[beside].offered >= own_[step].offered / 2;
        };
        steps_ = steps_where(steps,
                             [&](std::size_t step) { return !is_flood(step, step - 1) && !is_flood(step, step + 1); });
        for (const auto step : steps_) {
            for (const Stream* stream : bursting_in(step)) {
                bursters_.insert(stream->person);
                burst_bytes_ += stream->steps[step].offered;
                if (is_own(stream) && series_.steps[step].range.overlaps(asked_)) {
                    peak_ = std::max(peak_, stream->steps[step].peak_bits_per_second);
                }
            }
        }
    }

    // Random loss takes the same share from everybody, and at all times.
    bool is_the_reason() const {
        const auto own = sum_over(own_, steps_);
        const auto others = streams_where(series_, [&](const Stream& stream) {
            return is_within(stream, classes_) && !bursters_.contains(stream.person);
        });
        const auto theirs = sum_over(others, steps_);
        const bool others_lose = theirs.packets_in(theirs.lost) >= kLeastLostPackets;

        // Bursts that did no harm at other times, or are too short to have done all this, are not the reason.
        const auto harmless = steps_where(around_, [&](std::size_t step) {
            return own_[step].peak_bits_per_second >= peak_ / 2 && all_[step].lost_share() < kNotableLoss &&
                   own_[step].lost_share() * kTimesLess < own.lost_share() &&
                   own_[step].offered * static_cast<double>(steps_.size()) >= 0.8 * own.offered;
        });
        const double filled_share = 8 * burst_bytes_ / capacity_ / seconds_in(series_, steps_);
        if (harmless.size() > steps_.size() / 5 || (others_lose && theirs.lost_share() > 1.5 * filled_share)) {
            return false;
        }

        // An overrun link still carries what it can, which a firewall does not.
        if (own.delivered < 0.1 * own.offered * std::min(1., capacity_ / peak_)) {
            return false;
        }

        const auto lost = sum_over(all_, steps_);
        if (total_over(series_, steps_, &LinkStepFacts::discards) >= lost.packets_in(lost.lost) / 2) {
            return true;
        }
        if (!others_lose) {
            return peak_ > capacity_ && own.lost >= 0.8 * lost.lost &&
                   own.lost_share() >= std::max(0.1, (1 - capacity_ / peak_) / 2);
        }
        const auto loses_less = [&](const Amounts& calm, double share) {
            return calm.packets_in(calm.judged) * share >= kLeastLostPackets && calm.lost_share() * kTimesLess <= share;
        };
        const auto between = steps_where(around_, [&](std::size_t step) {
            return step > steps_.front() && step < steps_.back() && !has_step(steps_, step);
        });
        return loses_less(theirs, own.lost_share()) ||
               (2 * between.size() >= steps_.size() && loses_less(sum_over(others, between), theirs.lost_share()));
    }

    std::optional<Cause> name_cause() const {
        const auto own = sum_over(own_, steps_);
        // A switch's cache spreads a burst over the steps nearby.
        const auto span =
            steps_where(around_, [&](std::size_t step) { return step >= steps_.front() && step <= steps_.back(); });
        const double unseen = std::max(0., total_over(series_, span, &LinkStepFacts::unexplained_bytes)) /
                              std::max(0.05, 1 - own.lost_share());
        const double share = own.offered / (burst_bytes_ + unseen);
        if (user_.empty() || share < kMostOfBursts || series_.rows_are_doubted || own.proved < own.delivered / 2) {
            return std::nullopt;
        }
        return Cause{largest_->party, std::nullopt, peak_, std::min(1., share)};
    }

    const LinkSeries& series_;
    const ledger::Names& classes_;
    double capacity_;
    const StepList& lossy_;
    const StepList& around_;
    TimeRange asked_;
    std::vector<Amounts> all_;

    // Who offered the most in bursts.
    std::string_view user_;
    std::vector<Amounts> own_;
    StepList steps_;
    const Stream* largest_ = nullptr;
    double peak_ = 0;

    // All who burst in those steps.
    std::set<std::string_view> bursters_;
    double burst_bytes_ = 0;
};

}  // namespace

Bursts find_bursts(const LinkSeries& series, const ledger::Names& classes, double capacity, const StepList& lossy,
                   const StepList& around, TimeRange asked) {
    return BurstFinder(series, classes, capacity, lossy, around, asked).find();
}

}  // namespace inquest
