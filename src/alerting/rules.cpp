#include "alerting/rules.h"

#include <fmt/core.h>

#include <numeric>

#include "alerting/evidence.h"

namespace inquest {
namespace {

constexpr std::string_view kWatchRecords = "watch";
constexpr std::string_view kProgressId = "progress";
constexpr std::string_view kStateSource = "state";
constexpr std::uint64_t kProgressFormat = 1;

// A tick, a write and a push.
constexpr Seconds kFramesArriveIn = 4;
constexpr Seconds kNoveltiesGatherFor = 5 * kMinute;

}  // namespace

Progress::Progress(const History& history) {
    for (const auto& record : history.records(kWatchRecords, kAllTime)) {
        try {
            if (ByteReader in(record.body); record.id == kProgressId && in.number() == kProgressFormat) {
                while (in.left() > 0) {
                    const std::string rule(in.text());
                    reached_[rule] = static_cast<Seconds>(in.number());
                }
            }
        } catch (const Error&) {
            reached_.clear();
        }
    }
}

Seconds& Progress::of(const std::string& rule, Seconds earliest, Seconds now) {
    auto& reached = reached_[rule];
    return reached = std::clamp(reached, earliest, now);
}

Record Progress::record(Seconds now) const {
    std::string body;
    put_number(body, kProgressFormat);
    for (const auto& [rule, reached] : reached_) {
        if (reached > now - 2 * kDay) {
            put_text(body, rule);
            put_number(body, reached);
        }
    }
    return {std::string(kWatchRecords), std::string(kProgressId), kAllTime, static_cast<std::uint64_t>(now), body};
}

// A hub takes a while to store a whole fleet's batches. It does not wait for a few late agents, nor for long.
Round::Settled Round::settled(std::string_view source) const {
    constexpr Seconds kLongestWait = 30;
    constexpr std::size_t kLateOneIn = 50;
    Seconds resolution = 1;
    std::map<std::string, Seconds> reported;
    for (const auto& interval : history.coverage({now - 2 * kMinute, now})) {
        if (interval.source == source && interval.range.until > now - kLongestCatchUp) {
            resolution = std::lcm(resolution, interval.resolution);
            reported[interval.host] = std::max(reported[interval.host], interval.range.until);
        }
    }
    std::vector<Seconds> ends;
    for (const auto& [host, until] : reported) {
        if (until >= round_down(now - kLongestWait, resolution)) {
            ends.push_back(until);
        }
    }
    std::ranges::sort(ends);
    const auto late = std::max<std::size_t>(2, ends.size() / kLateOneIn);
    return {round_down(std::min(now - kFramesArriveIn, late < ends.size() ? ends[late] : now), resolution), resolution};
}

// What happened while nobody was listening, or before a link or an SLA was configured, is no lag.
void Round::note_lag(std::string_view what, Seconds unjudged) {
    Seconds& watched_since = progress.of(fmt::format("watched since\n{}", what), 0, now);
    watched_since = watched_since == 0 ? now : std::max(watched_since, now - kDay);
    if (const Seconds behind = std::min({unjudged, listened_for, now - watched_since}); behind > lag) {
        lag = behind;
        lagging = what;
    }
}

void Round::attempt(const std::function<void()>& work) {
    try {
        work();
    } catch (const std::exception&) {
        failure = std::current_exception();
    }
}

Finding& keep_open(Round& round, Finding finding) {
    Finding* open = round.alerts.find(finding.key);
    if (open == nullptr) {
        finding.started_at = finding.detected_at = round.now;
        open = &round.alerts.open(std::move(finding));
    } else {
        open->evidence = std::move(finding.evidence);
    }
    AlertState::confirm(*open, std::string(kStateSource), round.now, kMinute);
    return *open;
}

void close_unconfirmed(Round& round, std::string_view key_prefix) {
    const std::string source(kStateSource);
    for (Finding* finding : round.alerts.starting_with(key_prefix)) {
        if (finding->sources[source].last_heard != round.now) {
            round.alerts.release(finding->key, source, round.now);
        }
    }
    round.alerts.close_lapsed(key_prefix, round.now);
}

bool is_notable(const Observation& seen, bool only_rises) {
    constexpr double kLeastRatio = 1.5;
    return seen.novelty && (seen.novelty->value > kLeastRatio * seen.novelty->usual ||
                            (!only_rises && kLeastRatio * seen.novelty->value < seen.novelty->usual));
}

Finding& note_novelty(Round& round, const std::string& place_key, const Observation& seen, Seconds time,
                      const std::string& sentence, const Query& command) {
    const auto key = place_key + "novelty";
    Finding* finding = round.alerts.find(key);
    if (finding == nullptr) {
        finding =
            &round.alerts.open({.key = key,
                                .kind = "novelty",
                                .severity = std::string(kNotice),
                                .started_at = seen.novel_since,
                                .detected_at = time,
                                .evidence = evidence_text({{"text", sentence}, {"command", command_line(command)}})});
    }
    finding->sources["latest"] = {time, time + kNoveltiesGatherFor, true};
    return *finding;
}

}  // namespace inquest
