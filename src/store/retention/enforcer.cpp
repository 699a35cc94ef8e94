#include "store/retention/enforcer.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "core/agents.h"

namespace inquest {
namespace {

constexpr Seconds kSetAsideKeptFor = 7 * kDay;
constexpr Seconds kConfirmationLasts = kHour;
constexpr PerUnit<std::string_view> kUnitNames{"seconds", "minutes", "hours"};

// Hosts that differ from their hub by less are a matter for NTP.
constexpr Seconds kWrongClock = kHour;

Retention longer_of(const Retention& a, const Retention& b) {
    return {std::max(a.seconds, b.seconds), std::max(a.minutes, b.minutes), std::max(a.hours, b.hours),
            std::max(a.max_bytes, b.max_bytes)};
}

// A new store has no earlier reading to hold its hub's clock against, but it has the agents'.
Seconds lag_of_most_agents(const History& history, const Instant& now) {
    std::vector<Seconds> lags;
    for (const auto& report : AgentReport::all_in(history)) {
        if (report.status.skew && std::abs(now.wall() - report.heard_ns / kNsPerSecond) < kDay) {
            lags.push_back(-report.status.skew->ahead_ns / kNsPerSecond);
        }
    }
    std::ranges::sort(lags);
    return lags.empty() || lags[lags.size() / 2] < kWrongClock ? 0 : lags[lags.size() / 2];
}

}  // namespace

std::optional<Seconds> RetentionEnforcer::oldest_up_to(Seconds unit) const {
    const auto finer = unit > 1 ? oldest_up_to(unit / 60) : std::nullopt;
    const auto own = store_.oldest(unit);
    return own && finer ? std::min(own, finer) : own ? own : finer;
}

// A store without a state is new, or from before there were states. What it holds shows what it was meant to keep.
RetentionState RetentionEnforcer::first_state(const Retention& configured, const Instant& now) const {
    RetentionState state{.applied = configured};
    state.clock.advance(now);
    Seconds newest = 0;
    for (const auto& interval : store_.coverage({now.wall(), now.wall() + 1})) {
        newest = std::max(newest, std::min(interval.range.until, now.wall()));
    }
    if (newest == 0) {
        return state;
    }
    state.clock.note_reading(newest);
    const auto meant = [&](Seconds unit) {
        const Seconds held = newest - store_.oldest(unit).value_or(newest);
        const Seconds keep = kept(configured, unit);
        return held > keep + keep / 10 + 2 * kHour ? held + 2 * kNoticePeriod : keep;
    };
    const auto size = store_.size_bytes();
    state.applied.seconds = meant(1);
    state.applied.minutes = std::max(state.applied.seconds, meant(kMinute));
    state.applied.hours = std::max(state.applied.minutes, meant(kHour));
    state.applied.max_bytes = size - size / 10 > configured.max_bytes ? 2 * size : configured.max_bytes;
    return state;
}

// What is in memory is newer than the store's, unless another hub has led meanwhile or the store was replaced.
void RetentionEnforcer::load(const Retention& configured, const Instant& now) {
    auto stored = RetentionState::read(store_);
    auto instance = store_.instance_id();
    if (!state_ || instance != store_instance_ || (stored && stored->revision != state_->revision)) {
        state_ = stored ? std::move(*stored) : first_state(configured, now);
        // A store that could not be written missed the clock's steps, and now gets what was counted before them.
        const Seconds keep = state_->applied.hours;
        state_->clock.advance(now);
        state_->clock.note_reading(own_clock_.time_ago(keep) + keep);
        store_instance_ = std::move(instance);
        pending_notice_.reset();
        stored_notices_.reset();
        saved_at_.reset();
    }
}

std::vector<std::string> RetentionEnforcer::losses_under(const Retention& shorter, Seconds then) const {
    std::vector<std::string> losses;
    for (const Seconds unit : kUnits) {
        const Seconds keep = kept(shorter, unit);
        const auto oldest = keep < kept(state_->applied, unit) ? oldest_up_to(unit) : std::nullopt;
        if (oldest && *oldest < then - keep) {
            losses.push_back(fmt::format(
                "keep_{} = {} deletes {} before {}, which now goes back to {}", kUnitNames[unit], format_seconds(keep),
                unit == kHour ? "all history" : fmt::format("the detail in {}", kUnitNames[unit]),
                format_time(then - keep), format_time(*oldest)));
        }
    }
    if (const auto size = store_.size_bytes(); shorter.max_bytes < std::min(state_->applied.max_bytes, 2 * size)) {
        losses.push_back(fmt::format("max_size = {} deletes the oldest history past that size, and the store holds {}",
                                     format_bytes(shorter.max_bytes), format_bytes(size)));
    }
    return losses;
}

void RetentionEnforcer::follow(const Retention& configured, const Instant& now) {
    auto& [clock, applied, pending, set_aside, confirmed, revision, cut_by_smaller_size] = *state_;
    if (configured.max_bytes > applied.max_bytes) {
        cut_by_smaller_size = store_.cut_for_size();
    }
    if (const auto given = Confirmation::read(store_); given && given->serial != confirmed &&
                                                       same_retention(given->retention, configured) &&
                                                       std::abs(now.wall() - given->given_at) < kConfirmationLasts) {
        confirming_ = given->serial;
        applied = configured;
        clock.trust(now.wall());
    }
    if (const auto longer = longer_of(applied, configured); !same_retention(longer, applied)) {
        applied = longer;
        saved_at_.reset();
    }
    // The day counts from when the notice was stored.
    if (!pending || !same_retention(pending->retention, configured) || (pending_notice_ && !stored_notices_)) {
        pending = {configured, clock.elapsed()};
        pending_notice_.reset();
    }
    const Seconds left = pending->announced + kNoticePeriod - clock.elapsed();
    if (!same_retention(applied, configured) && left > 0 && !pending_notice_) {
        const Seconds then = now.wall() + left;
        if (const auto losses = losses_under(configured, then); !losses.empty()) {
            pending_notice_ = {
                "retention", "retention", true,
                fmt::format("The retention was shortened. From {} on, {}. Nothing of that is deleted yet. If this is a "
                            "mistake, correct [store] and reload. To delete it now, run `inquest expire`.",
                            format_time(then), join(losses, "; and "))};
            saved_at_.reset();
        }
    }
    if (same_retention(applied, configured) || left <= 0 || !pending_notice_) {
        applied = configured;
        pending.reset();
        pending_notice_.reset();
    } else {
        notices_.push_back(*pending_notice_);
    }
}

void RetentionEnforcer::tell_of_size(const Instant& now) {
    const auto cut = store_.cut_for_size();
    std::vector<std::string> parts;
    bool loses_totals = false;
    for (const Seconds unit : kUnits) {
        const Seconds held = std::max<Seconds>(now.wall() - cut[unit], 0);
        if (cut[unit] > state_->cut_by_smaller_size[unit] && held < kept(state_->applied, unit)) {
            const Seconds rounded = round_down(held, held >= kDay ? kHour : held >= kMinute ? kMinute : 1);
            parts.push_back(fmt::format("{} for {} (keep_{} is {})", kUnitNames[unit], format_seconds(rounded),
                                        kUnitNames[unit], format_seconds(kept(state_->applied, unit))));
            loses_totals = unit == kHour;
        }
    }
    if (!parts.empty()) {
        notices_.push_back(
            {loses_totals ? "size\ntotals" : "size", "store-size", loses_totals,
             fmt::format("max_size ({}) has cut the history short. The store keeps {}. {} Raise [store] max_size, or "
                         "shorten the retention.",
                         format_bytes(state_->applied.max_bytes), join(parts, ", and "),
                         loses_totals ? "Older history is gone." : "Older history is kept in coarser steps.")});
    }
}

void RetentionEnforcer::expire_set_aside(const Instant& now) {
    const Seconds keep = std::clamp(state_->applied.hours, kNoticePeriod, kSetAsideKeptFor);
    std::map<std::string, Seconds> left;
    for (const std::filesystem::path path : store_.set_aside()) {
        const auto known = state_->set_aside.find(path.filename());
        const Seconds since = known == state_->set_aside.end() ? state_->clock.elapsed() : known->second;
        const Seconds to_go = since + keep - state_->clock.elapsed();
        if (std::error_code failure; to_go <= 0 && std::filesystem::remove_all(path, failure) > 0 && !failure) {
            log_info(fmt::format("deleted {}, which was set aside {} ago", path.string(), format_seconds(keep)));
            continue;
        }
        left[path.filename()] = since;
        notices_.push_back({"set-aside\n" + path.filename().string(), "store-set-aside", false,
                            fmt::format("An earlier store was set aside in {}. It holds personal data, and will be "
                                        "deleted after {}. Move it elsewhere to keep it.",
                                        path.string(), format_time(round_down(now.wall() + to_go, kHour)))});
    }
    if (std::exchange(state_->set_aside, left) != left) {
        saved_at_.reset();
    }
}

Expiry RetentionEnforcer::plan(const Retention& configured, const Instant& now) {
    own_clock_.advance(now);
    load(configured, now);
    state_->clock.advance(now);
    notices_.clear();
    follow(configured, now);
    state_->clock.forget_readings_older_than(state_->applied.hours);
    tell_of_size(now);
    expire_set_aside(now);

    const Seconds agents_now = now.wall() - lag_of_most_agents(store_, now);
    Expiry expiry{.max_bytes = state_->applied.max_bytes};
    for (const Seconds unit : kUnits) {
        const Seconds keep = kept(state_->applied, unit);
        expiry.before[unit] = std::min(state_->clock.time_ago(keep), agents_now - keep);
    }
    return expiry;
}

void RetentionEnforcer::save(bool is_urgent) {
    const Seconds elapsed = state_->clock.elapsed();
    if (!is_urgent && saved_at_ && elapsed < *saved_at_ + kMinute && stored_notices_ == notices_) {
        return;
    }
    auto next = *state_;
    ++next.revision;
    const auto told = std::exchange(stored_notices_, std::nullopt).value_or(std::vector<StoreNotice>{});
    store_.put(std::array{next.record(), notices_record(notices_, next.revision)});
    for (const auto& notice : notices_) {
        if (std::ranges::count(told, notice.key, &StoreNotice::key) == 0) {
            log_warning(notice.text);
        }
    }
    state_ = std::move(next);
    own_clock_ = {};
    stored_notices_ = notices_;
    saved_at_ = elapsed;
}

// Maintenance runs whatever else fails: it repairs damage, and may be what makes room.
bool RetentionEnforcer::step(const Retention& configured, const Instant& now) {
    Expiry expiry;
    std::exception_ptr failure;
    try {
        expiry = plan(configured, now);
        save(false);
    } catch (const std::exception&) {
        failure = std::current_exception();
    }
    const bool is_done = store_.maintain(now.wall(), expiry);
    if (failure) {
        std::rethrow_exception(failure);
    }
    if (is_done && confirming_) {
        state_->confirmed = *std::exchange(confirming_, std::nullopt);
        save(true);
    }
    return is_done;
}

}  // namespace inquest
