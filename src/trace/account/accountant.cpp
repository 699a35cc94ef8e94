#include "trace/account/accountant.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/apportion.h"

namespace inquest::trace {
namespace {

constexpr std::size_t kMostThreadAccounts = 100;
// What one sample weighs, so that it can be divided.
constexpr std::uint64_t kSampleWeight = 1'000'000;
constexpr std::uint64_t kFewestSamples = 5;

// Such a wait is for another thread, which may be the target's.
bool is_for_a_thread(const Reason& reason) {
    return reason.use == Use::child || reason.use == Use::lock || reason.use == Use::pipe || reason.use == Use::other;
}

void keep_heaviest(auto& accounts) {
    std::ranges::stable_sort(accounts, std::greater{}, [](const auto& account) { return account.weight; });
    accounts.resize(std::min(accounts.size(), kMostThreadAccounts));
}

}  // namespace

Accountant::Thread* Accountant::find(ThreadId id) {
    const auto found = threads_.find(id);
    return found == threads_.end() ? nullptr : &found->second;
}

ReasonId Accountant::id_of(Reason reason) {
    if (ids_.size() >= kMostReasons && !ids_.contains(reason)) {
        reason = {.use = reason.use, .what = "one of too many things to list"};
    }
    const auto [entry, is_new] = ids_.try_emplace(std::move(reason), reasons_.size());
    if (is_new) {
        reasons_.push_back(&entry->first);
        tallies_.emplace_back();
    }
    return entry->second;
}

void Accountant::set_program(Thread& thread, const std::string& program) {
    thread.program = program;
    thread.running = id_of({.use = Use::running, .program = program});
    thread.runnable = id_of({.use = Use::cpu, .what = "a CPU", .program = program});
}

void Accountant::join(ThreadId id, ThreadId parent_id, std::uint64_t time_ns) {
    if (Thread* known = find(id)) {
        if (!known->is_helper) {
            return;
        }
        set_state(*known, State::running);
    }
    Thread thread{.id = id, .parent = parent_id, .since_ns = time_ns};
    Thread* const parent = find(parent_id);
    if (parent != nullptr) {
        advance(*parent, time_ns);
        take_polled_path(*parent);
        thread.since_ns = parent->since_ns;
        thread.path = parent->path;
        thread.state = State::runnable;
    }
    set_program(thread, parent == nullptr ? "" : parent->program);
    threads_[id] = std::move(thread);
    first_thread_ = all_threads_++ == 0 ? id : first_thread_;
    ++live_threads_;
}

void Accountant::join_helper(ThreadId id) {
    if (const auto [entry, is_new] = threads_.try_emplace(id, Thread{.id = id, .is_helper = true}); is_new) {
        set_program(entry->second, "");
        set_state(entry->second, State::asleep);
    }
}

void Accountant::name(ThreadId id, const std::string& program) {
    if (Thread* thread = find(id); thread != nullptr && !thread->is_helper) {
        set_program(*thread, program);
    }
}

void Accountant::set_state(Thread& thread, State state) {
    if (thread.state == State::asleep) {
        sleeps_ns_.erase(sleeps_ns_.find(thread.slept_ns));
    }
    if (state == State::asleep) {
        sleeps_ns_.insert(thread.slept_ns = thread.since_ns);
    }
    thread.state = state;
}

// To the thread's own account.
void Accountant::charge(Thread& thread, const Amount& amount) {
    if (thread.is_helper) {
        return;
    }
    add_to(thread.own, amount);
    ran_ns_ += amount.reason == thread.running ? amount.ns : 0;
    if (is_wait(reason(amount.reason).use) && amount.ns != 0) {
        Tally& tally = tallies_[amount.reason];
        tally = {tally.total_ns + amount.ns, tally.count + 1, std::max(tally.longest_ns, amount.ns)};
        longest_wait_ = amount.ns > longest_wait_.ns ? amount : longest_wait_;
    }
}

// The clocks of two CPUs may disagree by a little, so a time may lie before the thread's last.
void Accountant::spend(Thread& thread, ReasonId reason, std::uint64_t until_ns) {
    if (until_ns <= thread.since_ns) {
        return;
    }
    Path::Slice slice{thread.since_ns, until_ns, std::exchange(thread.samples, {})};
    add_to(slice.mix, {reason, false, until_ns - thread.since_ns});
    for (const Amount& amount : slice.mix) {
        charge(thread, amount);
    }
    thread.path.add(std::move(slice));
    thread.path.shorten(sleeps_ns_);
    thread.since_ns = until_ns;
}

// For a thread that is seen to have a CPU.
void Accountant::advance(Thread& thread, std::uint64_t time_ns) {
    set_state(thread, State::running);
    spend(thread, thread.running, time_ns);
}

void Accountant::sleep(ThreadId id, std::uint64_t time_ns, Sleep sleep) {
    if (Thread* thread = find(id)) {
        advance(*thread, time_ns);
        thread->sleep = std::move(sleep);
        set_state(*thread, State::asleep);
    }
}

void Accountant::preempt(ThreadId id, std::uint64_t time_ns) {
    if (Thread* thread = find(id)) {
        advance(*thread, time_ns);
        set_state(*thread, State::runnable);
    }
}

std::optional<ReasonId> Accountant::wake(ThreadId id, std::uint64_t time_ns, Wake wake) {
    longest_wait_ = {};
    if (Thread* thread = find(id)) {
        thread->was_woken_early = thread->state != State::asleep;
        if (thread->state == State::asleep) {
            end_sleep(*thread, time_ns, std::move(wake));
        }
    }
    return longest_wait_.ns == 0 ? std::nullopt : std::optional(longest_wait_.reason);
}

void Accountant::run(ThreadId id, std::uint64_t time_ns, std::uint64_t behind_tracer_ns) {
    Thread* const thread = find(id);
    if (thread == nullptr) {
        return;
    }
    if (thread->state == State::asleep && !thread->was_woken_early) {
        end_sleep(*thread, time_ns, {});
    }
    spend(*thread, thread->runnable, time_ns - std::min(time_ns, behind_tracer_ns));
    if (time_ns > thread->since_ns) {
        spend(*thread, id_of({.use = Use::cpu, .what = "a CPU that inquest itself had", .program = thread->program}),
              time_ns);
    }
    thread->was_woken_early = false;
    set_state(*thread, State::running);
}

void Accountant::sample(ThreadId id, Reason reason, std::uint64_t samples) {
    if (Thread* thread = find(id)) {
        reason.program = thread->program;
        add_to(thread->samples, {id_of(std::move(reason)), true, samples * kSampleWeight});
        samples_ += samples;
    }
}

void Accountant::gap(ThreadId id, std::uint64_t time_ns) {
    if (Thread* thread = find(id)) {
        set_state(*thread, State::running);
        spend(*thread, id_of({.what = "something unknown, or running: events were lost"}), time_ns);
    }
}

void Accountant::end_sleep(Thread& thread, std::uint64_t time_ns, Wake wake) {
    // A kernel thread keeps the note of its last completion, which may be of something long past.
    Thread* const waker = wake.waker == thread.id ? nullptr : find(wake.waker);
    const bool is_helper = waker != nullptr && waker->is_helper;
    if (wake.origin && wake.origin->time_ns < std::max(thread.since_ns, is_helper ? waker->woken_ns : 0)) {
        wake.origin.reset();
    }
    const bool is_own = waker != nullptr && !is_helper;
    std::string name;
    if (wake.waker != 0 && (!wake.by_signal || wake.by_sigchld)) {
        name = is_own || wake.by_kernel_thread ? wake.name : fmt::format("{}/{}", wake.name, wake.process);
    }
    auto wait = reason_for_wait(thread.sleep, wake, name);
    wait.program = thread.program;
    // A packet over loopback is received on its sender's stack.
    const bool is_local = wait.use == Use::network &&
                          (wait.on.starts_with("127.") || wait.on.starts_with("[::1]") || wait.on.starts_with("::1 "));
    Thread* const sender = is_local && wake.interrupted != thread.id ? find(wake.interrupted) : nullptr;
    if (wait.use != Use::timer) {
        take_polled_path(thread);
    }
    if (sender != nullptr && !sender->is_helper && !thread.is_helper) {
        wait_for_thread(thread, *sender, id_of(std::move(wait)), time_ns);
    } else if (is_helper && !thread.is_helper && !wake.origin && wait.use != Use::lock && !wake.by_signal) {
        wait_for_helper(thread, *waker, wait, wake.name, time_ns);
    } else if (is_own && !thread.is_helper && (wake.by_signal || is_for_a_thread(wait) || !wait.by.empty())) {
        wait_for_thread(thread, *waker, id_of(std::move(wait)), time_ns);
    } else {
        if (wait.use == Use::timer && !thread.is_helper) {
            note_timeout(thread, time_ns);
        }
        spend(thread, id_of(std::move(wait)), time_ns);
    }
    set_state(thread, State::runnable);
    thread.sleep = {};
    thread.woken_ns = thread.since_ns;
}

void Accountant::wait_for_helper(Thread& thread, Thread& helper, const Reason& wait, const std::string& name,
                                 std::uint64_t time_ns) {
    advance(helper, time_ns);
    Mix mix;
    std::uint64_t until_ns = thread.since_ns;
    for (const auto& slice : helper.path.between(thread.since_ns, time_ns)) {
        for (const Amount& amount : slice.mix) {
            Reason part = reason(amount.reason);
            if (part.use == Use::disk || part.use == Use::rpc || part.use == Use::network || part.use == Use::cpu) {
                part.via = name;
            } else {
                part = {.what = "the kernel thread", .on = name};
            }
            part.call = wait.call;
            part.program = wait.program;
            part.subsystems = wait.subsystems;
            add_to(mix, {id_of(std::move(part)), false, amount.ns});
            until_ns += amount.ns;
        }
    }
    for (const Amount& amount : mix) {
        charge(thread, amount);
    }
    thread.path.add({std::exchange(thread.since_ns, until_ns), until_ns, std::move(mix)});
}

// Work, and waits for storage or a CPU, make a thread busy. A server's idle threads wait for everything else.
Accountant::Ended Accountant::ended(const Thread& thread, Mix mix) const {
    std::uint64_t weight = 1;
    for (const Amount& amount : mix) {
        const Use use = reason(amount.reason).use;
        if (use == Use::running || use == Use::disk || use == Use::rpc || use == Use::cpu) {
            weight += amount.ns;
        } else if (!amount.is_sample && use != Use::child) {
            weight += amount.ns / 100;
        }
    }
    return {fmt::format("{}/{}", thread.program.empty() ? "thread" : thread.program, thread.id), std::move(mix),
            weight};
}

void Accountant::close(Thread& thread, std::uint64_t time_ns) {
    if (thread.state == State::asleep) {
        end_sleep(thread, time_ns, {});
    }
    spend(thread, thread.state == State::running ? thread.running : thread.runnable, time_ns);
    take_polled_path(thread);
    last_path_ = ended(thread, thread.path.total());
    last_path_.time_ns = time_ns;
    // A thread that calls execve takes over its leader's id.
    if (thread.id == first_thread_) {
        first_path_ = last_path_;
    }
    if (last_path_.weight > busiest_path_.weight) {
        busiest_path_ = last_path_;
    }
    busiest_threads_.push_back(ended(thread, std::move(thread.own)));
    if (busiest_threads_.size() >= 2 * kMostThreadAccounts) {
        keep_heaviest(busiest_threads_);
    }
}

void Accountant::end(ThreadId id, std::uint64_t time_ns) {
    if (Thread* thread = find(id); thread != nullptr && !thread->is_helper) {
        set_state(*thread, State::running);
        begin_streak(*thread, 0);
        close(*thread, time_ns);
        offer_path_to_parent(*thread);
        threads_.erase(id);
        --live_threads_;
    }
}

std::vector<ThreadId> Accountant::threads() const {
    std::vector<ThreadId> ids;
    for (const auto& [id, thread] : threads_) {
        if (!thread.is_helper) {
            ids.push_back(id);
        }
    }
    return ids;
}

// Each program's time on a CPU is divided as its samples are, unless it has too few.
ThreadAccount Accountant::account_of(const Ended& ended) const {
    struct Samples {
        std::vector<ReasonId> reasons;
        std::vector<std::uint64_t> weights;
        std::uint64_t sum = 0;
    };
    std::map<std::string_view, Samples> by_program;
    for (const Amount& amount : ended.mix) {
        if (amount.is_sample) {
            Samples& samples = by_program[reason(amount.reason).program];
            samples.reasons.push_back(amount.reason);
            samples.weights.push_back(amount.ns);
            samples.sum += amount.ns;
        }
    }
    ThreadAccount account{.thread = ended.thread};
    for (const Amount& amount : ended.mix) {
        if (amount.is_sample || amount.ns == 0) {
            continue;
        }
        account.wall_ns += amount.ns;
        const Reason& whole = reason(amount.reason);
        const Samples& samples = by_program[whole.program];
        if (whole.use != Use::running || samples.sum < kFewestSamples * kSampleWeight) {
            account.parts.push_back({whole, amount.ns});
            continue;
        }
        const auto shares_ns = apportion(amount.ns, samples.weights);
        for (std::size_t place = 0; place < shares_ns.size(); ++place) {
            account.parts.push_back({reason(samples.reasons[place]), shares_ns[place]});
            account.parts.back().reason.held_up = whole.held_up;
        }
    }
    account.parts = by_label(account.parts);
    return account;
}

Account Accountant::finish(std::uint64_t now_ns, bool command_ended, bool with_children) {
    Account account{.thread_count = all_threads_, .samples = samples_};
    // The first thread may also leave its work to the others.
    constexpr std::uint64_t kExitNs = 20'000'000;
    const bool is_outlasted = !has_threads() && last_path_.time_ns > first_path_.time_ns + kExitNs;
    account.outlasts_command = is_outlasted && with_children;
    const Ended last = is_outlasted ? last_path_ : first_path_;
    std::set<std::string> programs;
    for (auto& [id, thread] : threads_) {
        if (!thread.is_helper) {
            programs.insert(thread.program);
            close(thread, now_ns);
        }
    }
    account.still_there.assign(programs.begin(), programs.end());
    account.path = account_of(last);
    // A signal may end a parent's wait, and then its path does not lead to the child.
    const bool leads_nowhere = !account.path.parts.empty() && account.path.parts.front().reason.use == Use::child;
    if (!command_ended || leads_nowhere || (with_children && has_threads())) {
        account.path = account_of(busiest_path_);
        account.follows_busiest = true;
    }
    account.ran_ns = ran_ns_;
    keep_heaviest(busiest_threads_);
    for (const Ended& thread : busiest_threads_) {
        account.threads.push_back(account_of(thread));
    }
    std::map<Reason, Part> waits;
    for (ReasonId id = 0; id < tallies_.size(); ++id) {
        if (const Tally& tally = tallies_[id]; tally.count != 0) {
            Reason key = reason(id);
            key.program = key.subsystems = "";
            Part& part = waits[key];
            part = {key, part.total_ns + tally.total_ns, part.count + tally.count,
                    std::max(part.longest_ns, tally.longest_ns)};
        }
    }
    for (auto& [key, part] : waits) {
        account.waits.push_back(std::move(part));
    }
    std::ranges::stable_sort(account.waits, std::greater{}, &Part::total_ns);
    return account;
}

}  // namespace inquest::trace
