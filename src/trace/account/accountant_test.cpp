#include "trace/account/accountant.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace inquest::trace {
namespace {

using testing::ElementsAre;
using testing::Pair;

constexpr std::uint64_t kMs = 1'000'000;
constexpr ThreadId kMain = 10;
constexpr ThreadId kJournal = 99;

Sleep asleep_in(const std::vector<std::pair<const char*, const char*>>& frames) {
    std::vector<Symbol> symbols;
    symbols.reserve(frames.size());
    std::vector<const Symbol*> stack;
    stack.reserve(frames.size());
    for (const auto& [name, subsystem] : frames) {
        stack.push_back(&symbols.emplace_back(make_symbol(name, subsystem)));
    }
    return {std::make_shared<const Site>(site_of(stack))};
}

Sleep for_a_page() {
    return asleep_in({{"io_schedule", "sched"}, {"ext4_sync_file", "ext4"}, {"__x64_sys_fsync", "vfs"}});
}
Sleep for_a_timer() {
    return asleep_in({{"do_nanosleep", ""}});
}
Sleep for_a_futex() {
    return asleep_in({{"futex_wait", ""}});
}
Sleep for_a_child() {
    return asleep_in({{"do_wait", ""}});
}
Wake by_disk() {
    return {.origin = Origin{Use::disk, "sda", "write"}};
}
Wake by_thread(ThreadId id) {
    return {.waker = id, .name = "job"};
}

// Times are in milliseconds.
struct Scene {
    Scene() { accountant.join(kMain, 0, kMs); }

    void fork(ThreadId id, std::uint64_t at) {
        accountant.join(id, kMain, at * kMs);
        accountant.run(id, at * kMs);
    }
    void sleep(ThreadId id, std::uint64_t at, Sleep sleep) { accountant.sleep(id, at * kMs, std::move(sleep)); }
    void wake(ThreadId id, std::uint64_t at, Wake wake) {
        accountant.wake(id, at * kMs, std::move(wake));
        accountant.run(id, at * kMs);
    }
    Account finish(std::uint64_t at) {
        accountant.end(kMain, at * kMs);
        return accountant.finish(at * kMs, true, false);
    }
    std::vector<std::pair<std::string, std::uint64_t>> path(std::uint64_t at) {
        std::vector<std::pair<std::string, std::uint64_t>> parts;
        for (const Part& part : finish(at).path.parts) {
            parts.emplace_back(label_of(part.reason), part.total_ns / kMs);
        }
        return parts;
    }

    Accountant accountant;
};

TEST(Account, DividesTimeOnACpuAsTheSamplesAre) {
    Scene scene;
    scene.accountant.sample(kMain, {.use = Use::user}, 30);
    scene.accountant.sample(kMain, {.use = Use::kernel, .on = "mm"}, 10);
    scene.accountant.preempt(kMain, 401 * kMs);
    scene.accountant.run(kMain, 601 * kMs);

    EXPECT_THAT(scene.path(601), ElementsAre(Pair("running user code", 300), Pair("waiting for a CPU", 200),
                                             Pair("running in the kernel's mm", 100)));
}

TEST(Account, FollowsAWaitThroughTheJournalsThreadToTheDisk) {
    Scene scene;
    scene.accountant.join_helper(kJournal);
    scene.wake(kJournal, 1, by_thread(kMain));
    scene.sleep(kMain, 1, asleep_in({{"jbd2_log_wait_commit", "jbd2"}}));
    scene.sleep(kJournal, 11, {});
    scene.wake(kJournal, 601, by_disk());
    scene.wake(kMain, 601, {.waker = kJournal, .name = "jbd2/sda-8", .by_kernel_thread = true});
    const auto parts = scene.finish(601).path.parts;

    EXPECT_EQ(label_of(parts.at(0).reason), "waiting for the disk sda");
    EXPECT_EQ(parts.at(0).reason.via, "jbd2/sda-8");
    EXPECT_EQ(parts.at(0).total_ns, 590 * kMs);
    EXPECT_EQ(label_of(parts.at(1).reason), "waiting for the kernel thread jbd2/sda-8");
}

TEST(Account, ACompletionFromBeforeTheSleepIsNotItsCause) {
    Scene scene;
    scene.sleep(kMain, 101, asleep_in({{"do_sys_poll", "vfs"}}));
    scene.wake(kMain, 601, {.origin = Origin{Use::disk, "sda", "write", 50 * kMs}});

    EXPECT_EQ(scene.path(601).at(0).first, "waiting for any of the descriptors that it polled");
}

TEST(CriticalPath, IsThatOfTheChildThatEndsLast) {
    Scene scene;
    scene.fork(11, 1);
    scene.fork(12, 1);
    scene.sleep(11, 1, for_a_page());
    scene.sleep(12, 1, for_a_timer());
    scene.sleep(kMain, 1, for_a_child());
    scene.wake(11, 3001, by_disk());
    scene.wake(kMain, 3001, by_thread(11));
    scene.sleep(kMain, 3001, for_a_child());
    scene.wake(12, 4001, {});
    scene.wake(kMain, 4001, by_thread(12));

    EXPECT_THAT(scene.path(4001), ElementsAre(Pair("waiting for a timer", 4000)));
}

TEST(CriticalPath, IsThatOfTheLastWorkerOfAPool) {
    Scene scene;
    scene.fork(11, 1);
    scene.fork(12, 1);
    scene.sleep(12, 1, for_a_page());
    scene.sleep(kMain, 1, for_a_futex());
    scene.wake(kMain, 3001, by_thread(11));
    scene.sleep(kMain, 3001, for_a_futex());
    scene.wake(12, 4001, by_disk());
    scene.wake(kMain, 4001, by_thread(12));

    EXPECT_THAT(scene.path(4001), ElementsAre(Pair("waiting for the disk sda", 4000)));
}

TEST(CriticalPath, IsNotThatOfAnIdleThreadThatHeldALockForAMoment) {
    Scene scene;
    scene.fork(11, 1);
    scene.sleep(11, 1, for_a_timer());
    scene.sleep(kMain, 1, for_a_page());
    scene.wake(11, 5000, {});
    scene.wake(kMain, 5001, by_disk());
    scene.sleep(kMain, 5001, for_a_futex());
    scene.wake(kMain, 5002, by_thread(11));

    EXPECT_THAT(scene.path(5002), ElementsAre(Pair("waiting for the disk sda", 5000), Pair("running", 1)));
}

TEST(CriticalPath, IsNotThatOfAProgressMeterThatIsWaitedForAtTheEnd) {
    Scene scene;
    scene.fork(11, 1);
    scene.sleep(kMain, 1, for_a_page());
    for (std::uint64_t at = 1; at < 3000; at += 200) {
        scene.sleep(11, at, for_a_timer());
        if (at == 2801) {
            scene.wake(kMain, 2901, by_disk());
            scene.sleep(kMain, 2901, for_a_child());
        }
        scene.wake(11, at + 200, {});
    }
    scene.wake(kMain, 3001, by_thread(11));

    EXPECT_THAT(scene.path(3001),
                ElementsAre(Pair("waiting for the disk sda", 2800), Pair("waiting for a timer", 200)));
}

TEST(CriticalPath, IsThatOfAChildThatIsPolledForUnlessThePollingGoesOn) {
    for (const std::uint64_t end : {3001, 9001}) {
        Scene scene;
        scene.fork(11, 1);
        scene.sleep(11, 1, for_a_page());
        for (std::uint64_t at = 1; at < end; at += 100) {
            scene.sleep(kMain, at, for_a_timer());
            if (at == 2901) {
                scene.wake(11, 2951, by_disk());
                scene.accountant.end(11, 2951 * kMs);
            }
            scene.wake(kMain, at + 100, {});
        }
        EXPECT_THAT(scene.path(end).at(0),
                    Pair(end == 3001 ? "waiting for the disk sda" : "waiting for a timer", end == 3001 ? 2900 : 9000));
    }
}

TEST(CriticalPath, CrossesAConnectionOverLoopback) {
    Scene scene;
    scene.fork(11, 1);
    scene.sleep(11, 1, for_a_page());
    scene.sleep(kMain, 1, asleep_in({{"sk_wait_data", "net"}}));
    scene.wake(11, 3001, by_disk());
    scene.wake(kMain, 3001, {.interrupted = 11, .origin = Origin{Use::network, "127.0.0.1:80"}});

    EXPECT_THAT(scene.path(3001), ElementsAre(Pair("waiting for the disk sda", 3000)));
}

TEST(Account, SaysThatTimeAcrossLostEventsIsUnknown) {
    Scene scene;
    scene.sleep(kMain, 1, for_a_timer());
    scene.accountant.gap(kMain, 501 * kMs);

    EXPECT_THAT(scene.path(501), ElementsAre(Pair(testing::HasSubstr("events were lost"), 500)));
}

RC_GTEST_PROP(Account, AddsUpWhateverTheThreadsDo, ()) {
    constexpr ThreadId kThreads = 4;
    Scene scene;
    for (ThreadId id = kMain + 1; id < kMain + kThreads; ++id) {
        scene.fork(id, 1);
    }
    const std::vector sleeps{for_a_page(), for_a_timer(), for_a_futex(), for_a_child()};
    std::vector<std::uint64_t> asleep_since(kThreads);
    std::uint64_t now = 1;
    std::uint64_t slept = 0;
    for (int step = *rc::gen::inRange(0, 400); step != 0; --step) {
        now += *rc::gen::inRange<std::uint64_t>(1, 50);
        const auto thread = *rc::gen::inRange<ThreadId>(0, kThreads);
        const auto waker = *rc::gen::inRange<ThreadId>(0, kThreads);
        if (asleep_since[thread] == 0) {
            scene.sleep(kMain + thread, asleep_since[thread] = now, *rc::gen::elementOf(sleeps));
        } else {
            scene.wake(kMain + thread, now, asleep_since[waker] == 0 ? by_thread(kMain + waker) : by_disk());
            slept += now - std::exchange(asleep_since[thread], 0);
        }
    }
    for (ThreadId thread = 0; thread < kThreads; ++thread) {
        if (asleep_since[thread] != 0) {
            scene.wake(kMain + thread, now, {});
            slept += now - asleep_since[thread];
        }
    }
    const auto account = scene.finish(now);

    RC_ASSERT(account.path.wall_ns == (now - 1) * kMs);
    std::uint64_t waited_ns = 0;
    for (const Part& wait : account.waits) {
        waited_ns += wait.total_ns;
    }
    RC_ASSERT(waited_ns == slept * kMs);
    for (const ThreadAccount& thread : account.threads) {
        RC_ASSERT(thread.wall_ns == (now - 1) * kMs);
    }
}

}  // namespace
}  // namespace inquest::trace
