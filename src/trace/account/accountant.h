#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/account/account.h"
#include "trace/account/path.h"
#include "trace/account/waits.h"

namespace inquest::trace {

// Keeps each thread's account from its scheduling events, and the critical path that ends at it.
// Events of a thread that has not joined are ignored.
class Accountant {
public:
    // `parent` is zero for a thread that was there before.
    void join(ThreadId id, ThreadId parent, std::uint64_t time_ns);
    // A kernel thread has no account, but the target's waits for it are divided as its own time was.
    void join_helper(ThreadId id);
    void name(ThreadId id, const std::string& program);
    void sleep(ThreadId id, std::uint64_t time_ns, Sleep sleep);
    void preempt(ThreadId id, std::uint64_t time_ns);
    // Returns what most of the sleep was for.
    std::optional<ReasonId> wake(ThreadId id, std::uint64_t time_ns, Wake wake);
    void run(ThreadId id, std::uint64_t time_ns, std::uint64_t behind_tracer_ns = 0);
    void sample(ThreadId id, Reason reason, std::uint64_t samples = 1);
    // Events of the thread were lost just before.
    void gap(ThreadId id, std::uint64_t time_ns);
    void end(ThreadId id, std::uint64_t time_ns);

    bool has_begun() const { return first_thread_ != 0; }
    bool has_threads() const { return live_threads_ != 0; }
    std::vector<ThreadId> threads() const;
    const Reason& reason(ReasonId id) const { return *reasons_[id]; }

    // `command_ended`: the first thread was a command, and ended. `with_children`: it lasted while they did.
    Account finish(std::uint64_t now_ns, bool command_ended, bool with_children);

private:
    static constexpr std::size_t kMostReasons = 20'000;

    enum class State : std::uint8_t { running, runnable, asleep };
    // A time in which a thread has done little but wait for others of the target, or for time-outs.
    struct Streak {
        std::uint64_t from_ns = 0;  // zero: none
        std::uint64_t to_ns = 0;
        std::uint64_t own_ns = 0;
        ThreadId last_waker = 0;
        std::uint64_t timeouts = 0;
    };
    struct Thread {
        ThreadId id = 0;
        ThreadId parent = 0;
        bool is_helper = false;
        bool was_woken_early = false;  // while it still had its CPU
        State state = State::running;
        std::uint64_t since_ns = 0;
        std::uint64_t slept_ns = 0;
        std::uint64_t woken_ns = 0;
        std::string program{};
        ReasonId running = 0;
        ReasonId runnable = 0;
        Sleep sleep{};
        Mix samples{};  // since `since_ns`
        Mix own{};
        Path path{};
        Streak streak{};
        std::uint64_t last_timer_ns = 0;  // when the latest wait for a timer on its path began
        // The path of a child that ended while it polled. It is taken if the polling then stops.
        std::vector<Path::Slice> polled{};
        bool polled_again = false;
    };
    struct Ended {
        std::string thread;
        Mix mix;
        std::uint64_t weight = 0;
        std::uint64_t time_ns = 0;
    };
    struct Tally {
        std::uint64_t total_ns = 0;
        std::uint64_t count = 0;
        std::uint64_t longest_ns = 0;
    };

    Thread* find(ThreadId id);
    void set_program(Thread& thread, const std::string& program);
    ReasonId id_of(Reason reason);
    void charge(Thread& thread, const Amount& amount);
    void spend(Thread& thread, ReasonId reason, std::uint64_t until_ns);
    void advance(Thread& thread, std::uint64_t time_ns);
    void set_state(Thread& thread, State state);
    void end_sleep(Thread& thread, std::uint64_t time_ns, Wake wake);
    void wait_for_helper(Thread& thread, Thread& helper, const Reason& wait, const std::string& name,
                         std::uint64_t time_ns);
    void wait_for_thread(Thread& thread, Thread& waker, ReasonId wait, std::uint64_t time_ns);
    void change_to_path_of(Thread& thread, const Thread& waker, bool has_ended, std::uint64_t time_ns);
    bool is_idle(const std::vector<Path::Slice>& slices) const;
    void note_timeout(Thread& thread, std::uint64_t time_ns);
    void offer_path_to_parent(const Thread& child);
    static void take_polled_path(Thread& thread);
    void extend_streak(Thread& thread, std::uint64_t time_ns);
    void begin_streak(Thread& thread, std::uint64_t from_ns);
    void close(Thread& thread, std::uint64_t time_ns);
    Ended ended(const Thread& thread, Mix mix) const;
    ThreadAccount account_of(const Ended& ended) const;

    std::unordered_map<ThreadId, Thread> threads_;
    std::multiset<std::uint64_t> sleeps_ns_;
    std::map<Reason, ReasonId> ids_;
    std::vector<const Reason*> reasons_;
    std::vector<Tally> tallies_;
    std::map<std::pair<ReasonId, ReasonId>, ReasonId> holding_up_;
    Amount longest_wait_;  // of the sleep that is being ended
    std::vector<Ended> busiest_threads_;
    Ended first_path_;
    Ended last_path_;
    Ended busiest_path_;
    ThreadId first_thread_ = 0;
    std::uint64_t live_threads_ = 0;
    std::uint64_t all_threads_ = 0;
    std::uint64_t samples_ = 0;
    std::uint64_t ran_ns_ = 0;
};

}  // namespace inquest::trace
