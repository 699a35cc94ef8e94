#include "links/ledger_keeper.h"

#include <algorithm>
#include <mutex>

#include "base/parallel.h"
#include "base/range_set.h"
#include "links/query/many_links.h"
#include "links/query/stored_ledger.h"
#include "links/query/summarize.h"

namespace inquest {
namespace {

// By then the rules have stored an interval, and services' counters for it have come.
constexpr Seconds kKeptAfter = 20;
constexpr Seconds kMinuteKeptAfter = 40;
constexpr Seconds kLiveCheckedEvery = 5;

// While agents catch up, each would make the same intervals outdated again.
constexpr Seconds kCalmAfterLateData = 3;
constexpr Seconds kLongestWaitForCalm = kMinute;

// For what no frame announced: a wrong clock, a hub that died before its work was done, or a restore.
constexpr Seconds kAllCheckedEvery = 6 * kHour;

constexpr std::size_t kRowsJoinedAtOnce = 300'000;
constexpr Seconds kPiecesAtOnce = 4;

class LedgerKeeper : public Summarizer {
public:
    void note(const Frame& frame, Seconds now) override {
        if (frame.start + frame.span < now - kKeptAfter / 2 && frame.start >= 0) {
            const std::lock_guard lock(mutex_);
            late_since_ = late_.empty() ? now : late_since_;
            late_at_ = now;
            late_.add({frame.start, frame.start + frame.span});
        }
    }

    bool work(DurableStore& store, const Config& config, bool leads, Seconds now) override {
        const auto& network = config.get<Network>();
        take_late(now);
        if (network.links.empty()) {
            levels_ = {};
            settings_.clear();
            return false;
        }
        if (leads) {
            suspect_what_has_changed(store, network, now);
        } else {
            settings_.clear();
        }
        for (std::size_t tried = 0; tried < kUnits.size(); ++tried) {
            const Seconds unit = kUnits[++turn_ % kUnits.size()];
            const Seconds settled = round_down(now - (unit == 1 ? kKeptAfter : kMinuteKeptAfter), unit);
            if (join_some(store, network, unit, now) || check_some(store, network, unit, settled, now)) {
                return true;
            }
        }
        return false;
    }

private:
    struct Level {
        RangeSet suspect;
        std::vector<RangeSet> outdated;  // By link, within the range that was last checked.
        std::size_t fleet_rows = kRowsJoinedAtOnce;
    };

    struct Piece {
        TimeRange range;
        std::vector<LinkConfig> links;
        std::size_t fleet_rows = 0;
    };

    void suspect(TimeRange range) {
        for (const Seconds unit : kUnits) {
            levels_[unit].suspect.add({round_down(range.since, unit), round_up(range.until, unit)});
        }
    }

    void take_late(Seconds now) {
        std::unique_lock lock(mutex_);
        if (std::abs(now - late_at_) < kCalmAfterLateData && std::abs(now - late_since_) < kLongestWaitForCalm) {
            return;
        }
        const auto late = std::exchange(late_, {});
        lock.unlock();
        std::ranges::for_each(late.ranges(), [&](TimeRange range) { suspect(range); });
    }

    void suspect_what_has_changed(const DurableStore& store, const Network& network, Seconds now) {
        std::vector<std::pair<std::string, std::uint64_t>> settings;
        settings.reserve(network.links.size());
        for (const auto& link : network.links) {
            settings.emplace_back(link.name, settings_stamp(link, network));
        }
        if (auto instance = store.instance_id();
            settings != settings_ || instance != instance_ || std::abs(now - all_checked_at_) >= kAllCheckedEvery) {
            RangeSet recorded;
            for (const auto& interval : store.coverage({0, now})) {
                if (interval.source == traffic::kSource && interval.problem.empty() && interval.range.since < now) {
                    recorded.add({std::max<Seconds>(interval.range.since, 0), std::min(interval.range.until, now)});
                }
            }
            const auto oldest_second = store.oldest(1).value_or(now);
            const auto oldest_minute = std::min(oldest_second, store.oldest(kMinute).value_or(now));
            levels_ = {};
            std::ranges::for_each(recorded.ranges(), [&](TimeRange range) { suspect(range); });
            levels_.seconds.suspect.remove({0, oldest_second});
            levels_.minutes.suspect.remove({0, round_down(oldest_minute, kMinute)});
            settings_ = std::move(settings);
            instance_ = std::move(instance);
            all_checked_at_ = suspected_until_ = now;
        }
        if (const Seconds until = round_down(now, kLiveCheckedEvery); until > suspected_until_) {
            suspect({std::max(suspected_until_, until - kHour), until});
        }
        suspected_until_ = round_down(now, kLiveCheckedEvery);
    }

    // Takes the newest of what is suspect, and finds what of that is missing or outdated.
    bool check_some(const DurableStore& store, const Network& network, Seconds unit, Seconds settled, Seconds now) {
        Level& level = levels_[unit];
        auto due = level.suspect;
        due.remove({unit == 1 ? round_down(settled, kLiveCheckedEvery) : settled, kAllTime.until});
        if (due.empty()) {
            return false;
        }
        const auto [since, until] = due.ranges().back();
        const TimeRange asked{std::max(since, round_down(until - 1, unit == kHour ? kDay : 60 * unit)), until};
        ManyLinks many(store, network, now, network.links.size());
        std::vector<RangeSet> outdated;
        for (const auto& link : network.links) {
            const auto watch = watch_of(many.input, link, asked, unit == kHour ? 0 : unit);
            auto& own = outdated.emplace_back();
            const Seconds span = std::max(unit, watch.unit);
            if (unit == 1 ? watch.unit < kMinute : watch.unit <= unit) {
                for (const auto run : watch.any_agent.within(watch.range)) {
                    own.add({round_down(run.since, span), round_up(run.until, span)});
                }
                own.remove({round_down(settled + (unit == 1 ? kKeptAfter / 2 : 0), span), kAllTime.until});
                for (const auto& stored : stored_intervals(many.input, link, watch, watch.range, unit)) {
                    own.remove(stored.is_current ? stored.head.range : TimeRange{});
                }
                span_[unit] = span;
            }
        }
        const bool has_work = !std::ranges::all_of(outdated, &RangeSet::empty);
        if (has_work && (unit > 1 || are_seconds_worth_storing(fleet_rows_in(store, asked), network))) {
            level.outdated = std::move(outdated);
        }
        level.suspect.remove(asked);
        return true;
    }

    bool join_some(DurableStore& store, const Network& network, Seconds unit, Seconds now) {
        Level& level = levels_[unit];
        RangeSet any;
        std::ranges::for_each(level.outdated, [&](const RangeSet& own) { any.add(own); });
        if (any.empty() || level.outdated.size() != network.links.size()) {
            return false;
        }
        // One link would keep only one core busy, so small intervals are joined side by side. An hour is joined alone.
        const auto count = std::max<Seconds>(1, static_cast<Seconds>(kRowsJoinedAtOnce / level.fleet_rows));
        const Seconds pieces = std::clamp<Seconds>(kPiecesAtOnce / std::ssize(network.links), 1, count);
        const Seconds length = (unit == kHour ? 1 : count / pieces) * span_[unit];
        std::vector<Piece> due;
        while (std::ssize(due) < pieces && !any.empty()) {
            const auto [since, until] = any.ranges().back();
            auto& piece = due.emplace_back(Piece{{std::max(since, until - length), until}});
            for (std::size_t i = 0; i < network.links.size(); ++i) {
                if (level.outdated[i].overlaps(piece.range)) {
                    piece.links.push_back(network.links[i]);
                }
                // It is taken off first, so that one that always fails does not hold up all that is older.
                level.outdated[i].remove(piece.range);
            }
            any.remove(piece.range);
        }
        for_each_in_parallel(due.size(), [&](std::size_t i) {
            due[i].fleet_rows = summarize(store, network, due[i].links, due[i].range, unit, now);
        });
        if (const auto rows = std::ranges::max(due, {}, &Piece::fleet_rows).fleet_rows; rows > 0) {
            level.fleet_rows = rows;
        }
        return true;
    }

    std::mutex mutex_;
    RangeSet late_;
    Seconds late_since_ = 0;
    Seconds late_at_ = 0;

    PerUnit<Level> levels_;
    PerUnit<Seconds> span_{1, kMinute, kHour};  // Of the intervals that were last checked.
    std::size_t turn_ = 0;
    std::vector<std::pair<std::string, std::uint64_t>> settings_;
    std::string instance_;
    Seconds all_checked_at_ = 0;
    Seconds suspected_until_ = 0;
};

}  // namespace

std::unique_ptr<Summarizer> make_ledger_keeper() {
    return std::make_unique<LedgerKeeper>();
}

}  // namespace inquest
