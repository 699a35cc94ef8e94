#include "links/usage/usage_keeper.h"

#include <algorithm>
#include <mutex>

#include "links/usage/hours.h"

namespace inquest {
namespace {

// By then, names that were slow to look up have come.
constexpr Seconds kUsageKeptAfter = 15 * kMinute;
constexpr Seconds kUsageCheckedEvery = 6 * kHour;
constexpr Seconds kCalmBeforeUsage = 10;
constexpr Seconds kUsageCheckedAtOnce = 8 * kDay;
constexpr std::int64_t kLongPieceNs = kNsPerSecond / 2;

class UsageKeeper : public Summarizer {
public:
    void note(const Frame& frame, Seconds now) override {
        if (frame.start >= 0 && frame.start + frame.span < now - kUsageKeptAfter / 2) {
            const std::lock_guard lock(mutex_);
            late_.add({round_down(frame.start, kHour), round_up(frame.start + frame.span, kHour)});
            late_at_ = now;
        }
    }

    bool work(DurableStore& store, const Config& config, bool leads, Seconds now) override {
        if (!take_late(now)) {
            return false;
        }
        const Seconds settled = round_down(now - kUsageKeptAfter, kHour);
        auto settings = leads ? config.fingerprint({"sites", "link", "service", "flows"}) + store.instance_id() : "";
        if (settings != settings_ || std::abs(now - checked_at_) >= kUsageCheckedEvery) {
            settings_ = std::move(settings);
            checked_at_ = now;
            outdated_.clear();
            suspect_until_ = settled;
            for (const auto& interval : leads ? store.coverage({0, now}) : std::vector<Coverage>{}) {
                if (interval.range.since >= 0 && interval.range.since < settled) {
                    suspect_.add({round_down(interval.range.since, kHour),
                                  std::min(settled, round_up(interval.range.until, kHour))});
                }
            }
        }
        if (leads && suspect_until_ < settled) {
            suspect_.add({std::exchange(suspect_until_, settled), settled});
        }
        return make_some(store, config, now) || check_some(store, config.get<Network>(), settled);
    }

private:
    // False while agents are catching up: each would make the same hours outdated again.
    bool take_late(Seconds now) {
        const std::lock_guard lock(mutex_);
        if (std::abs(now - late_at_) < kCalmBeforeUsage && std::abs(now - taken_at_) < kUsageKeptAfter) {
            return false;
        }
        taken_at_ = now;
        suspect_.add(late_);
        changed_.add(std::exchange(late_, {}));
        return true;
    }

    bool check_some(const DurableStore& store, const Network& network, Seconds settled) {
        auto due = suspect_;
        due.remove({settled, kAllTime.until});
        if (due.empty()) {
            return false;
        }
        const auto [since, until] = due.ranges().back();
        const TimeRange range{std::max(since, until - kUsageCheckedAtOnce), until};
        suspect_.remove(range);
        const Seconds oldest_minute =
            std::min(store.oldest(1).value_or(settled), store.oldest(kMinute).value_or(settled));
        for (const auto& link : network.links) {
            const usage::Stamps stamps(store, network, link, range);
            auto& outdated = outdated_[link.name] = stamps.recorded();
            for (const auto& [start, hour] : usage::current_hours(store, link, stamps, range, false)) {
                // A service's late counts come without coverage, so no stamp shows them.
                if (const TimeRange own{start, start + kHour}; start < oldest_minute || !changed_.overlaps(own)) {
                    outdated.remove(own);
                }
            }
        }
        changed_.remove(range);
        return true;
    }

    bool make_some(DurableStore& store, const Config& config, Seconds now) {
        const auto& network = config.get<Network>();
        const auto link =
            std::ranges::find_if(network.links, [&](const LinkConfig& each) { return !outdated_[each.name].empty(); });
        if (link == network.links.end()) {
            return false;
        }
        const auto [since, until] = outdated_[link->name].ranges().back();
        const TimeRange range{std::max(since, until - hours_at_once_ * kHour), until};
        // It is taken off first, so that one that always fails does not hold up all that is older.
        outdated_[link->name].remove(range);
        const auto began_ns = monotonic_ns();
        const usage::Stamps stamps(store, network, *link, range);
        std::vector<Summary> summaries;
        for (auto& hour : usage::make_hours({.history = store, .network = network, .now = now, .config = &config},
                                            *link, range, true)) {
            // Most changes of the configuration leave an old hour as it was, and its slots could not be made again.
            const SummaryScan in_slots{
                usage::series_name(*link, false), kHour, {hour.start, hour.start + 1}, Summary::full};
            for (auto& stored : hour.is_coarse ? store.summaries(in_slots) : std::vector<Summary>{}) {
                if (auto earlier = usage::Hour::of(std::move(stored));
                    earlier && usage::have_same_sums(*earlier, hour)) {
                    hour = std::move(*earlier);
                }
            }
            hour.stamp = stamps.of(hour.start);
            summaries.push_back(hour.summary(*link));
        }
        store.put_summaries(summaries);
        const bool was_long = monotonic_ns() - began_ns > kLongPieceNs;
        hours_at_once_ = std::clamp<Seconds>(was_long ? hours_at_once_ / 2 : 2 * range.length() / kHour, 1,
                                             kUsageCheckedAtOnce / kHour);
        return true;
    }

    std::mutex mutex_;
    RangeSet late_;
    Seconds late_at_ = 0;
    Seconds taken_at_ = 0;

    RangeSet suspect_;
    RangeSet changed_;
    std::map<std::string, RangeSet> outdated_;  // By link.
    std::string settings_;
    Seconds checked_at_ = 0;
    Seconds suspect_until_ = 0;
    Seconds hours_at_once_ = 1;
};

}  // namespace

std::unique_ptr<Summarizer> make_usage_keeper() {
    return std::make_unique<UsageKeeper>();
}

}  // namespace inquest
