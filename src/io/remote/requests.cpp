#include "io/remote/requests.h"

#include <algorithm>
#include <set>

#include "base/clock.h"
#include "io/model/errors.h"
#include "io/model/shapes.h"

namespace inquest {
namespace {

constexpr unsigned kTicksToLearn = 5;
constexpr unsigned kHabitSpan = 60;
constexpr unsigned kHabitSpanWhileSlow = 4 * kDay;
constexpr unsigned kForgetHabitAfter = kDay;

// Empty if these requests are in no such trouble.
std::pair<std::string_view, std::string> trouble_of(const Requests& requests) {
    const bool has_waited = requests.counted.oldest_ns >= kNsPerSecond;
    switch (io::hold_of(requests.error)) {
        case io::Hold::restart:
            return {requests.counted.in_flight > 0 ? rpc::kServerRestarting : "", "it answers " + requests.error};
        case io::Hold::try_later:
            return {has_waited ? rpc::kServerSlow : "", "it says to try later, with " + requests.error};
        case io::Hold::lock: return {has_waited ? rpc::kLockWait : "", "a process waits for a lock"};
        case io::Hold::limit:
        case io::Hold::none: break;
    }
    return {requests.has_failed ? rpc::kErrors : "", requests.has_failed ? "requests fail with " + requests.error : ""};
}

std::ptrdiff_t gravity_of(std::string_view state) {
    return state.empty() ? -1 : std::ranges::find(rpc::kStates, state) - rpc::kStates.begin();
}

}  // namespace

void mark_failures(std::span<Requests> all) {
    std::set<std::pair<std::string_view, std::string_view>> sound_mounts;
    for (const auto& requests : all) {
        if (requests.answered() > 0 && requests.error != "ESTALE") {
            sound_mounts.emplace(requests.server, requests.mount);
        }
    }
    for (auto& requests : all) {
        requests.has_failed = requests.ops > 0 && io::is_outage(requests.error, requests.operation) &&
                              !(io::is_stale_check(requests.error, requests.operation) &&
                                sound_mounts.contains({requests.server, requests.mount}));
    }
}

std::map<std::string, ServerRequests> ServerHabits::assess(std::span<const Requests> all) const {
    struct Mix {
        io::Parts usual;
        double known = 0;
        double total_ns = 0;
        double unknown_ns = 0;
    };
    std::map<std::string, Mix> mixes;
    std::map<std::string, ServerRequests> servers;
    for (const auto& requests : all) {
        auto& server = servers[requests.server];
        if (auto [state, reason] = trouble_of(requests); gravity_of(state) > gravity_of(server.state)) {
            server.state = state;
            server.reason = std::move(reason);
        }
        Mix& mix = mixes[requests.server];
        const auto total_ns = static_cast<double>(requests.counted.total_ns);
        mix.total_ns += total_ns;
        if (const auto habit = habits_.find(kind_of(requests));
            habit != habits_.end() && habit->second.ticks >= kTicksToLearn) {
            mix.usual.add(habit->second.usual, static_cast<double>(requests.answered()));
            mix.known += static_cast<double>(requests.answered());
        } else {
            mix.unknown_ns += total_ns;
        }
    }
    for (const auto& [name, mix] : mixes) {
        if (mix.known > 0 && mix.unknown_ns < mix.total_ns / 4) {
            servers[name].usual = mix.usual.scaled(1 / mix.known);
        }
    }
    return servers;
}

void ServerHabits::note(const Requests& requests, const io::Parts& parts) {
    if (!requests.has_failed && io::hold_of(requests.error) == io::Hold::none) {
        Habit& habit = habits_[kind_of(requests)];
        habit.noted.add(parts);
        habit.noted_ops += static_cast<double>(requests.answered());
    }
}

void ServerHabits::finish_tick() {
    for (auto& [kind, habit] : habits_) {
        if (habit.noted_ops == 0) {
            ++habit.idle_ticks;
            continue;
        }
        auto change = std::exchange(habit.noted, {}).scaled(1 / std::exchange(habit.noted_ops, 0));
        const bool is_slow =
            habit.ticks >= kTicksToLearn && io::has_risen(change.total_ns(), habit.usual.total_ns(), io::kSlowRatio);
        // A level that was learnt in trouble is soon unlearnt.
        const bool was_slow = io::has_risen(habit.usual.total_ns(), change.total_ns(), io::kSlowRatio);
        habit.ticks = std::min(habit.ticks + 1, kHabitSpan);
        change.add(habit.usual, -1);
        habit.usual.add(change, 1.0 / (is_slow ? kHabitSpanWhileSlow
                                               : std::min(habit.ticks, was_slow ? kTicksToLearn : kHabitSpan)));
        habit.idle_ticks = 0;
    }
    std::erase_if(habits_, [](const auto& entry) { return entry.second.idle_ticks > kForgetHabitAfter; });
}

}  // namespace inquest
