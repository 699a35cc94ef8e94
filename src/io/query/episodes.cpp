#include "io/query/episodes.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "core/own_host.h"
#include "io/model/errors.h"
#include "io/query/storage.h"

namespace inquest::io {
namespace {

// They bound what one question costs.
constexpr Seconds kMostSteps = 900;
constexpr std::size_t kMostPlaces = 12;
constexpr std::size_t kMostRefined = 6;

// What came just before a range tells whether its first seconds are part of something longer.
constexpr Seconds kLeadIn = 2 * kMinute;

// A long range is read in long steps, and its worst episodes again in shorter ones.
std::vector<Episode> episodes_in(MomentReader& reader, const MomentReader::Read& read, TimeRange range,
                                 Thresholds thresholds) {
    auto coarse = diagnose(read.moments, range, thresholds);
    std::vector<Episode> episodes;
    std::vector<TimeRange> refined;
    for (auto& episode : coarse) {
        const auto is_within = [&](TimeRange done) {
            return done.since <= episode.range.since && episode.range.until <= done.until;
        };
        if (!episode.is_usual && std::ranges::any_of(refined, is_within)) {
            continue;
        }
        const TimeRange around{std::max(range.since, episode.range.since - read.step),
                               std::min(range.until, episode.range.until + read.step)};
        const bool may_refine = step_for(around) < read.step && refined.size() < kMostRefined && !episode.is_usual;
        const auto finer = may_refine ? reader.read(around, step_for(around)) : MomentReader::Read{read.step};
        if (finer.step >= read.step) {
            episodes.push_back(std::move(episode));
            continue;
        }
        for (auto& found : episodes_in(reader, finer, around, thresholds)) {
            const auto is_same = [&](const Episode& known) {
                return known.state == found.state && known.range.overlaps(found.range);
            };
            if (!found.is_usual && std::ranges::none_of(episodes, is_same)) {
                // Only the long steps reach to the end of the range.
                found.has_ended = around.until < range.until ? episode.has_ended : found.has_ended;
                found.is_ongoing = found.is_ongoing && episode.is_ongoing;
                episodes.push_back(std::move(found));
            }
        }
        refined.push_back(around);
    }
    return episodes;
}

std::vector<Place> places_of(const History& history, const Config& config, const std::vector<Condition>& where,
                             TimeRange range) {
    const auto rows =
        select_requests(history, config, {.range = range, .by = {"host", "server", "protocol"}, .where = where}).rows();
    std::vector<std::size_t> order(rows.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](std::size_t row) {
        const auto mean_ns = rows.value(row, total_ns) / std::max<std::uint64_t>(1, rows.value(row, ops));
        return std::tuple(rows.value(row, failed) > 0, rows.value(row, oldest_ns) >= kNsPerSecond, mean_ns,
                          rows.key(row, 0), rows.key(row, 1), rows.key(row, 2));
    });
    const auto busiest = std::ranges::max_element(order, {}, [&](std::size_t row) {
        return std::pair(rows.value(row, ops) > 0, rows.value(row, total_ns) + rows.value(row, oldest_ns));
    });
    if (busiest != order.end()) {
        std::rotate(order.begin(), busiest, busiest + 1);
    }
    std::vector<Place> places;
    std::ranges::transform(order, std::back_inserter(places), [&](std::size_t row) {
        return Place{std::string(rows.key(row, 0)), std::string(rows.key(row, 1)), std::string(rows.key(row, 2))};
    });
    return places;
}

std::string words_for(const History& history, const Config& config, const std::vector<Condition>& where,
                      const Place& place, TimeRange range) {
    if (!is_local_disk(place.server)) {
        return place.server;
    }
    const auto volumes =
        select_requests(history, config, {.range = range, .by = {"file"}, .where = place.narrowing(where)}).rows();
    if (volumes.size() != 1 || !is_local_disk(volumes.key(0, 0))) {
        return place.server + " (with its volumes)";
    }
    return volumes.key(0, 0) == place.server ? place.server
                                             : fmt::format("{} (on {})", volumes.key(0, 0), place.server);
}

}  // namespace

Seconds step_for(TimeRange range) {
    const Seconds least = range.length() / kMostSteps;
    return range.length() <= kMostSteps ? 1 : round_up(least, least > kHour / 2 ? kHour : kMinute);
}

Study study(const History& history, const Config& config, const std::vector<Condition>& where, TimeRange range,
            double ratio) {
    Study study{.places = places_of(history, config, where, range)};
    study.unstudied_places = study.places.size() - std::min(study.places.size(), kMostPlaces);
    for (const auto& place : std::span(study.places).first(study.places.size() - study.unstudied_places)) {
        MomentReader reader(history, config, where, place);
        const Seconds step = step_for(range);
        const auto read =
            reader.read({step == 1 ? round_down(range.since - kLeadIn, kMinute) : range.since, range.until}, step);
        auto episodes = episodes_in(reader, read, range, {backstop_ns(config), ratio});
        const auto words = episodes.empty() ? "" : words_for(history, config, where, place, range);
        for (auto& episode : episodes) {
            const bool is_in_queue = episode.state == rpc::kClientQueue;
            study.episodes.push_back({std::move(episode), place, is_in_queue ? place.server : words});
        }
        if (&place == study.places.data()) {
            for (const auto& moment : read.moments) {
                if (moment.range.overlaps(range)) {
                    study.latency.add(moment.latency);
                    study.shared_trouble_seconds +=
                        cause_of(moment.connection.state).empty() ? 0 : moment.range.length();
                }
            }
            study.knows_usual = reader.knows_usual();
        }
    }
    std::ranges::stable_sort(study.episodes, is_worse);
    return study;
}

std::string figures_in_words(const PlacedEpisode& episode) {
    const Latency& latency = episode.latency;
    const auto waited = format_duration_ns(episode.waited_ns);
    if (episode.state == rpc::kErrors) {
        return fmt::format("{} failed, and {:.0f} succeeded in the same seconds.", counted(episode.failed, "request"),
                           latency.ops);
    }
    if (episode.state == rpc::kLockWait) {
        return fmt::format("The longest wait for the lock was at least {}.", waited);
    }
    std::string text = "No request ended";
    if (latency.ops > 0) {
        text = fmt::format(
            fmt::runtime(latency.ops == 1 ? "{:.0f} {}request took {}" : "{:.0f} {}requests took {} each"), latency.ops,
            episode.only_op.empty() ? "" : episode.only_op + " ", format_duration_ns(latency.mean_ns()));
    }
    if (episode.is_recurring) {
        text = "It comes and goes. In the slow moments, " + (latency.ops > 0 ? text : "no request ended");
    }
    if (latency.split_ops > 0 && episode.state != rpc::kUncertain) {
        const auto parts = latency.parts.scaled(1 / latency.split_ops);
        text += latency.split_ops == latency.ops
                    ? ":"
                    : fmt::format("; {:.0f} of them could be split, and took {}:", latency.split_ops,
                                  format_duration_ns(parts.total_ns()));
        text += is_local_disk(episode.place.server)
                    ? fmt::format(" {} in the queue and {} in the device", format_duration_ns(parts.queue_ns),
                                  format_duration_ns(parts.server_ns))
                    : fmt::format(" {} in the client's queue, {} on the network and {} in the server",
                                  format_duration_ns(parts.queue_ns), format_duration_ns(parts.network_ns),
                                  format_duration_ns(parts.server_ns));
    }
    if (episode.waited_ns >= kNsPerSecond || (latency.ops == 0 && episode.waited_ns > 0)) {
        text += "; the oldest in flight had waited " + waited;
    }
    return text + ".";
}

}  // namespace inquest::io
