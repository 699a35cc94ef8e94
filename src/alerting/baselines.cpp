#include "alerting/baselines.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "alerting/detect/saving.h"
#include "base/log.h"

namespace inquest {
namespace {

constexpr std::string_view kBaselineRecords = "baselines";
constexpr std::uint64_t kWatchedSeriesFormat = 1;
constexpr double kLatelySpan = 3;
constexpr std::uint64_t kUsualSpan = 300;
constexpr Seconds kForgetAfter = 8 * kDay;

void move_towards(Circumstances& mean, const Circumstances& sample, double span) {
    for (std::size_t i = 0; i < mean.figures.size(); ++i) {
        if (double& figure = mean.figures[i]; !std::isnan(sample.figures[i])) {
            figure = std::isnan(figure) ? sample.figures[i] : figure + (sample.figures[i] - figure) / span;
        }
    }
}

// Of two hubs, the one that has seen more of the series wins.
Record baseline_record(const std::string& name, Seconds last_time, std::string body) {
    return {std::string(kBaselineRecords),
            name,
            {last_time, last_time + 1},
            static_cast<std::uint64_t>(last_time),
            std::move(body)};
}

}  // namespace

Circumstances::Circumstances() {
    figures.fill(NAN);
}

Observation WatchedSeries::add(Seconds time, double value, const Circumstances& with, bool is_unusual) {
    const double before = shifts().usual();
    const auto seen = baseline_.add(time, value);
    move_towards(lately_, with, kLatelySpan);
    // The usual level leaps only when a shift is accepted.
    if (calm_samples_ > kLatelySpan && std::abs(shifts().usual() - before) > 0.3 * before && before > 0) {
        usual_ = lately_;
        calm_samples_ = 1;
    } else if (!is_unusual && !shifts().is_unsettled()) {
        move_towards(usual_, with, static_cast<double>(std::min(++calm_samples_, kUsualSpan)));
    }
    return seen;
}

void WatchedSeries::accept() {
    baseline_.shifts().accept();
    usual_ = lately_;
    calm_samples_ = 1;
}

Baselines::Baselines(const History& history, Seconds now) {
    for (auto& record : history.records(kBaselineRecords, {now - kForgetAfter, kAllTime.until})) {
        if (!record.body.empty()) {
            stored_[record.id] = record;
        }
    }
}

WatchedSeries* Baselines::series(const std::string& name, const BaselineRule& rule, bool is_configured) {
    if (const auto found = series_.find(name); found != series_.end()) {
        return &found->second;
    }
    const auto stored = stored_.extract(name);
    if (!stored && !is_configured && series_.size() + stored_.size() >= limit_) {
        is_crowded_ = true;
        return nullptr;
    }
    auto& made = series_.emplace(name, WatchedSeries(Baseline(rule))).first->second;
    try {
        if (ByteReader in(stored ? std::string_view(stored.mapped().body) : "");
            stored && in.number() == kWatchedSeriesFormat) {
            WatchedSeries loaded(Baseline::restored(rule, in.text()));
            loaded.calm_samples_ = in.number();
            for (double& figure : loaded.usual_.figures) {
                figure = read_real(in);
            }
            loaded.saved_time_ = loaded.baseline_.last_time();
            loaded.saved_shifted_ = loaded.shifts().is_shifted();
            made = std::move(loaded);
        }
    } catch (const Error& error) {
        log_warning(fmt::format("learning a baseline anew: {}", error.what()));
    }
    return &made;
}

void Baselines::forget_idle(Seconds before, std::vector<Record>& records) {
    const auto forgets = [&](const std::string& name, Seconds last_time) {
        if (last_time < before) {
            records.push_back(baseline_record(name, last_time + 1, {}));
        }
        return last_time < before;
    };
    std::erase_if(series_, [&](const auto& entry) { return forgets(entry.first, entry.second.baseline_.last_time()); });
    std::erase_if(stored_, [&](const auto& entry) { return forgets(entry.first, entry.second.range.since); });
}

std::vector<Record> Baselines::take_records(Seconds now, bool all) {
    std::vector<Record> records;
    const bool was_crowded = std::exchange(is_crowded_, false);
    forget_idle(now - (was_crowded ? kHour : kForgetAfter), records);
    for (auto& [name, series] : series_) {
        const Seconds time = series.baseline_.last_time();
        const auto pause = std::clamp<Seconds>(static_cast<Seconds>(series.shifts().samples()), kMinute, kHour / 2);
        const bool is_due = series.shifts().is_ready() && (std::abs(time - series.saved_time_) >= pause ||
                                                           series.saved_shifted_ != series.shifts().is_shifted());
        if (is_due || (all && time != series.saved_time_)) {
            std::string body;
            put_number(body, kWatchedSeriesFormat);
            put_text(body, series.baseline_.saved());
            put_number(body, series.calm_samples_);
            for (const double figure : series.usual_.figures) {
                put_real(body, figure);
            }
            records.push_back(baseline_record(name, time, std::move(body)));
            series.saved_time_ = time;
            series.saved_shifted_ = series.shifts().is_shifted();
        }
    }
    return records;
}

}  // namespace inquest
