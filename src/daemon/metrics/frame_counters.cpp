#include "daemon/metrics/frame_counters.h"

#include <array>

#include <fmt/core.h>

#include "core/health_data.h"

namespace inquest {

FrameCounters::FrameCounters(const Module& module) {
    for (const auto& make : module.counters) {
        of_datasets_.push_back(make());
    }
}

void FrameCounters::count_rows(const Rows& rows, const Config& config) {
    for (const auto& counters : of_datasets_) {
        if (&counters->dataset() == &rows.dataset()) {
            counters->count(rows, config);
        }
    }
}

void FrameCounters::release(std::int64_t now_ns) {
    pacer_.release(now_ns, [&](const Rows& rows) { count_rows(rows, config_); });
    released_ns_ = now_ns;
}

void FrameCounters::count(const std::string& host, const Frame& frame, const Config& config, std::int64_t now_ns) {
    constexpr Seconds kLeastPacedSpan = 10;
    constexpr Seconds kUsualDelay = 4;
    std::vector<Rows> sums;
    for (const auto& counters : of_datasets_) {
        if (const auto* rows = frame.find(counters->dataset())) {
            sums.emplace_back(rows->dataset(), counters->keys(config)).merge(*rows);
        }
    }
    const std::lock_guard lock(mutex_);
    // A frame that comes late is let out before the next one is due, or the two would add up to twice the rate.
    const Seconds until_next = frame.start + 2 * frame.span + kUsualDelay - wall_seconds();
    const bool is_paced = frame.span >= kLeastPacedSpan && until_next > 0;
    if (is_paced && config_.fingerprints != config.fingerprints) {
        config_ = config;
    }
    for (auto& rows : pending_names_.pass(host, frame, sums)) {
        if (is_paced) {
            pacer_.add(std::move(rows), std::min(frame.span, until_next), now_ns);
        } else {
            count_rows(rows, config);
        }
    }
    // It bounds what is held while nobody scrapes.
    if (now_ns - released_ns_ > kMinute * kNsPerSecond) {
        release(now_ns);
    }

    const auto* lost = frame.find(losses::dataset());
    for (std::size_t row = 0; lost != nullptr && row < lost->size(); ++row) {
        losses_.add(fmt::format("{}\n{}", lost->key(row, "source"), lost->key(row, "what")), lost->value(row, 0),
                    lost->values(row));
    }
    for (const auto& covered : frame.coverage) {
        const auto length = static_cast<std::uint64_t>(covered.range.length());
        std::array<std::uint64_t, 2> seconds{};
        seconds[covered.problem.empty() ? 0 : 1] = length;
        sources_.add(covered.source, length, seconds);
    }
    ++frames_;
    newest_ = std::max(newest_, frame.start + frame.span);
}

void FrameCounters::write(MetricsWriter& out, std::int64_t now_ns) {
    const std::lock_guard lock(mutex_);
    release(now_ns);
    for (const auto& counters : of_datasets_) {
        counters->write(out);
    }
    out.family("losses_total", "counter", "What a source could not do in full.");
    for (const auto& [key, values] : losses_.settle()) {
        const auto parts = split(key, '\n');
        out.sample({{"source", parts.front()}, {"what", parts.back()}}, static_cast<double>(values[0]));
    }
    out.family("source_seconds_total", "counter", "Seconds that a source watched, or reported as missed.");
    for (const auto& [source, values] : sources_.settle()) {
        out.sample({{"source", source}, {"state", "watched"}}, static_cast<double>(values[0]));
        out.sample({{"source", source}, {"state", "missed"}}, static_cast<double>(values[1]));
    }
    out.family("frames_total", "counter", "Intervals that this process counted or was sent.");
    out.sample({}, static_cast<double>(frames_));
    out.family("newest_frame_timestamp_seconds", "gauge", "The end of the newest interval.");
    if (frames_ > 0) {
        out.sample({}, static_cast<double>(newest_));
    }
}

}  // namespace inquest
