#include "links/query/link_watch.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <tuple>

#include "links/model/datasets.h"
#include "links/query/address_history.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

void sort_out_coverage(LinkWatch& watch, Seconds now) {
    const auto on_link = watch.places.hosts_in(watch.sites);
    std::map<std::string, Coverage> latest;
    for (const auto& interval : watch.coverage) {
        const TimeRange vouched = interval.problem.empty() ? interval.range : TimeRange{};
        if (interval.source == traffic::kSource &&
            (on_link.contains(interval.host) || !watch.places.knows(interval.host))) {
            watch.agents[interval.host].add(vouched);
            watch.any_agent.add(vouched);
            if (auto& last = latest[interval.host]; interval.range.until > last.range.until) {
                last = interval;
            }
        }
    }
    std::erase_if(watch.agents, [&](const auto& agent) {
        return agent.second.seconds_in(watch.range) == 0 && watch.retirements.contains(agent.first, watch.past);
    });
    watch.settled = watch.range.until;
    for (const auto& [host, last] : latest) {
        if (find_gaps({last}, traffic::kSource, {last.range.until, now}, now).empty()) {
            watch.settled = std::min(watch.settled, last.range.until);
        }
    }
}

void find_partial_seconds(LinkWatch& watch, const History& history, Seconds now) {
    const auto note = [&](std::string_view host, Seconds time) {
        if (watch.agents.contains(host) && watch.range.contains(time)) {
            watch.partial[std::string(host)].add(
                {round_down(time, watch.unit), round_down(time, watch.unit) + watch.unit});
        }
    };
    for (const auto& [time, rows] :
         watch.hub_time.scan(history, {&partial_seconds::dataset(), watch.range, watch.unit, {"host"}})) {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            note(rows.key(row, 0), time);
            if (watch.agents.contains(rows.key(row, 0)) && watch.range.contains(time)) {
                watch.noted_partial.add({round_down(time, watch.unit), round_down(time, watch.unit) + watch.unit});
            }
        }
    }
    // The first release noted none. It shows where an agent's time begins or ends while another's goes on.
    // The seconds beside the range count too, so that a second is judged alike in every range that holds it.
    const TimeRange wide{std::max<Seconds>(watch.range.since - 1, 0), watch.range.until + 1};
    auto agents = watch.agents;
    auto any_agent = watch.any_agent;
    for (const auto& interval : history.coverage(wide)) {
        const auto agent = agents.find(interval.host);
        for (const Seconds time : {watch.range.since - 1, watch.range.until}) {
            if (agent != agents.end() && interval.source == traffic::kSource && interval.problem.empty() &&
                interval.range.contains(time)) {
                agent->second.add({time, time + 1});
                any_agent.add({time, time + 1});
            }
        }
    }
    constexpr Seconds kNextFrameComesIn = 15;
    const bool is_over = watch.settled == watch.range.until && now - watch.range.until > kNextFrameComesIn;
    for (const auto& [host, times] : agents) {
        for (const auto run : times.within(wide)) {
            if (any_agent.covers({run.since - 1, run.since})) {
                note(host, run.since);
            }
            if ((run.until < watch.settled || is_over) && any_agent.covers({run.until, run.until + 1})) {
                note(host, run.until - 1);
            }
        }
    }
}

LinkWatch fleet_watch(const LinkInput& input, TimeRange range, Seconds step) {
    const History& history = input.history;
    LinkWatch watch{.places = {input.network.sites, Rows(addresses::dataset())}};

    // The store says how fine its history is by how it widens a scan.
    const auto unit_at = [&](Seconds time) {
        return history.scan({.dataset = &addresses::dataset(), .range = {time, time + 1}, .step = 1}).step;
    };
    Seconds resolution = 1;
    std::vector<Coverage> of_agents;
    for (const auto& interval : history.coverage(range)) {
        resolution = interval.range.overlaps(range) ? std::lcm(resolution, interval.resolution) : resolution;
        if (interval.source == traffic::kSource) {
            of_agents.push_back(interval);
        }
    }
    watch.unit = std::max(resolution, unit_at(range.since));
    watch.range = {round_down(range.since, watch.unit),
                   round_up(range.until, std::max(resolution, unit_at(range.until - 1)))};
    watch.step = round_up(step, watch.unit);

    // Moving a host within a long step would mean reading all its seconds.
    watch.hub_time = {history, watch.range, watch.unit, watch.step > kMinute ? watch.step : watch.unit, input.now};
    watch.coverage = watch.hub_time.coverage();
    watch.past = {watch.range.since, std::min(watch.range.until, input.now)};
    watch.retirements = {history, of_agents, watch.range, input.now};
    watch.places = places_over_time(input, watch);
    return watch;
}

}  // namespace

struct FleetWatches {
    std::mutex mutex;
    std::map<std::tuple<Seconds, Seconds, Seconds>, LinkWatch> by_range_and_step;
};

std::shared_ptr<FleetWatches> make_fleet_watches() {
    return std::make_shared<FleetWatches>();
}

LinkWatch watch_of(const LinkInput& input, const LinkConfig& link, TimeRange range, Seconds step) {
    std::unique_lock lock(input.watches->mutex);
    auto& known = input.watches->by_range_and_step;
    const std::tuple key(range.since, range.until, step);
    LinkWatch watch =
        known.contains(key) ? known.at(key) : known.emplace(key, fleet_watch(input, range, step)).first->second;
    lock.unlock();
    for (const auto& pair : link.carries) {
        watch.sites.insert({pair.from, pair.to});
    }
    sort_out_coverage(watch, input.now);
    find_partial_seconds(watch, input.history, input.now);
    return watch;
}

std::vector<Gap> agent_gaps(const LinkWatch& watch, Seconds now) {
    std::vector<Coverage> relevant;
    std::copy_if(watch.coverage.begin(), watch.coverage.end(), std::back_inserter(relevant),
                 [&](const Coverage& interval) { return watch.agents.contains(interval.host); });
    return watch.retirements.gaps(relevant, traffic::kSource, watch.range, now);
}

std::vector<Gap> lapsed_host_gaps(const LinkWatch& watch, const ledger::Names& silent_senders) {
    std::vector<Gap> gaps;
    for (const auto& [host, since] : watch.retirements.lapsed()) {
        if (silent_senders.contains(host)) {
            gaps.push_back({host,
                            std::string(traffic::kSource),
                            {std::max(watch.past.since, since), watch.past.until},
                            "no data: the host sends, but its agent has long been silent"});
        }
    }
    return gaps;
}

}  // namespace inquest
