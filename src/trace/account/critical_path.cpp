// How a thread's path comes to have what other threads did.
#include <algorithm>
#include <iterator>
#include <utility>

#include <fmt/core.h>

#include "trace/account/accountant.h"

namespace inquest::trace {
namespace {

constexpr std::uint64_t kTimeoutsOfPolling = 3;

}  // namespace

void Accountant::begin_streak(Thread& thread, std::uint64_t from_ns) {
    if (thread.streak.from_ns != 0) {
        sleeps_ns_.erase(sleeps_ns_.find(thread.streak.from_ns));
    }
    thread.streak = {from_ns, from_ns};
    if (from_ns != 0) {
        sleeps_ns_.insert(from_ns);
    }
}

// By the sleep that ends at `time_ns`.
void Accountant::extend_streak(Thread& thread, std::uint64_t time_ns) {
    Streak& streak = thread.streak;
    streak.own_ns += thread.since_ns - streak.to_ns;
    if (streak.from_ns == 0 || streak.own_ns * 10 > time_ns - std::min(time_ns, streak.from_ns)) {
        begin_streak(thread, thread.since_ns);
    }
    streak.to_ns = std::max(time_ns, thread.since_ns);
}

bool Accountant::is_idle(const std::vector<Path::Slice>& slices) const {
    std::uint64_t idle_ns = 0;
    for (const Path::Slice& slice : slices) {
        for (const Amount& amount : slice.mix) {
            const Use use = reason(amount.reason).use;
            idle_ns += use == Use::timer || use == Use::lock || use == Use::other ? amount.ns : 0;
        }
    }
    return slices.empty() || idle_ns * 2 >= slices.back().to_ns - slices.front().from_ns;
}

void Accountant::note_timeout(Thread& thread, std::uint64_t time_ns) {
    extend_streak(thread, time_ns);
    ++thread.streak.timeouts;
    thread.streak.last_waker = 0;
    thread.last_timer_ns = thread.since_ns;
    if (std::exchange(thread.polled_again, true)) {
        thread.polled.clear();
    }
}

// A parent that asks again and again whether its child has ended is never woken by it.
void Accountant::offer_path_to_parent(const Thread& child) {
    if (Thread* parent = find(child.parent); parent != nullptr && parent->streak.timeouts >= kTimeoutsOfPolling) {
        if (auto slices = child.path.between(parent->streak.from_ns, parent->streak.to_ns); !is_idle(slices)) {
            parent->polled = std::move(slices);
            parent->polled_again = false;
        }
    }
}

void Accountant::take_polled_path(Thread& thread) {
    if (auto slices = std::exchange(thread.polled, {}); !slices.empty()) {
        std::ranges::move(thread.path.between(slices.back().to_ns, thread.since_ns), std::back_inserter(slices));
        thread.path.end_with(std::move(slices));
    }
}

// A thread that waits for several others in turn was held up by the last of them all along. If that one was idle, as a
// progress meter is, only its last sleep can have held anybody up.
void Accountant::change_to_path_of(Thread& thread, const Thread& waker, bool has_ended, std::uint64_t time_ns) {
    if (thread.streak.timeouts != 0 && thread.streak.timeouts < kTimeoutsOfPolling) {
        begin_streak(thread, 0);
    }
    extend_streak(thread, time_ns);
    if (std::exchange(thread.streak.last_waker, waker.id) == waker.id && !has_ended) {
        return;
    }
    const auto from_ns = has_ended ? thread.path.start_ns() : thread.streak.from_ns;
    auto earlier = waker.path.between(from_ns, thread.since_ns);
    if (is_idle(earlier)) {
        const bool slept_through = has_ended && waker.last_timer_ns != 0 && waker.last_timer_ns < thread.since_ns;
        earlier = slept_through ? waker.path.between(std::max(from_ns, waker.last_timer_ns), thread.since_ns)
                                : std::vector<Path::Slice>{};
    }
    if (!earlier.empty() && earlier.back().to_ns == thread.since_ns) {
        thread.path.end_with(std::move(earlier));
    }
}

// The thread's own account has the wait. Its path has what the waker did meanwhile.
void Accountant::wait_for_thread(Thread& thread, Thread& waker, ReasonId wait, std::uint64_t time_ns) {
    advance(waker, time_ns);
    auto slices = waker.path.between(thread.since_ns, time_ns);
    if (slices.empty()) {
        spend(thread, wait, time_ns);
        return;
    }
    const Place place = thread.sleep.site ? thread.sleep.site->place : Place::unknown;
    // A server that polls may hear of the end of a child that it was not waiting for.
    change_to_path_of(thread, waker, reason(wait).use == Use::child && place != Place::poll, slices.back().to_ns);
    charge(thread, {wait, false, slices.back().to_ns - thread.since_ns});
    if (const auto unseen_ns = slices.front().from_ns - thread.since_ns; unseen_ns != 0) {
        thread.path.add({thread.since_ns, slices.front().from_ns, {{wait, false, unseen_ns}}});
    }
    thread.since_ns = slices.back().to_ns;
    thread.last_timer_ns = waker.last_timer_ns;
    const bool is_worth_naming = place == Place::file_lock || reason(wait).use == Use::pipe;
    for (Path::Slice& slice : slices) {
        for (Amount amount : is_worth_naming ? std::exchange(slice.mix, {}) : Mix{}) {
            const auto [entry, is_new] = holding_up_.try_emplace({amount.reason, wait}, amount.reason);
            if (Reason held = is_new ? reason(amount.reason) : Reason{}; is_new && held.held_up.empty()) {
                held.held_up = fmt::format("{} waited for {}", thread.program,
                                           object_of({.what = reason(wait).what, .on = reason(wait).on}));
                entry->second = id_of(std::move(held));
            }
            amount.reason = entry->second;
            add_to(slice.mix, amount);
        }
        thread.path.add(std::move(slice));
    }
    thread.path.shorten(sleeps_ns_);
    if (holding_up_.size() > kMostReasons) {
        holding_up_.clear();
    }
}

}  // namespace inquest::trace
