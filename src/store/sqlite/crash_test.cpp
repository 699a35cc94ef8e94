// kill -9 in the middle of the store's own work, which a real agent is busy with for a thousandth of its time.
#include <sys/mman.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <random>
#include <thread>

#include "base/log.h"
#include "store/sqlite/damage.h"
#include "store/sqlite/scratch_store_test.h"

namespace inquest {
namespace {

struct Crash : testing::Test, ScratchStore {
    struct Progress {
        std::atomic<bool> begun;
        std::atomic<Seconds> stored;
    };

    Crash()
        : progress(new(::mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
                       Progress{}) {}
    ~Crash() override { ::munmap(progress, sizeof(Progress)); }

    // Runs `step` again and again in another process, and kills that at a random moment.
    void kill_during(const std::function<void()>& step) {
        store.reset();
        progress->begun = false;
        const pid_t child = ::fork();
        ASSERT_GE(child, 0);
        if (child == 0) {
            [&]() noexcept {
                set_log_muted(true);
                for (progress->begun = true;;) {
                    step();
                }
            }();
        }
        while (!progress->begun) {
            std::this_thread::sleep_for(std::chrono::microseconds(100));
        }
        std::this_thread::sleep_for(std::chrono::microseconds(chance() % 15'000));
        ::kill(child, SIGKILL);
        int status = 0;
        ::waitpid(child, &status, 0);
        ASSERT_EQ(WTERMSIG(status), SIGKILL);
    }

    Progress* progress;
    std::mt19937 chance{1};  // NOLINT(cert-msc*): the same moments in every run.
};

TEST_F(Crash, AHundredTimesInWritesRollUpsAndRetentionLosesNothingStoredAndDoublesNothing) {
    static constexpr Retention kBrief{.seconds = kMinute, .minutes = kHour, .hours = 9000 * kDay};
    retention = kBrief;
    for (int kills = 0; kills < 100; ++kills) {
        kill_during([&] {
            if (!store) {
                open();
            }
            // As a hub does for an agent, which sends again what it has no receipt for.
            const Seconds number = progress->stored + 1;
            const Seconds at = kStart + number * 100;
            store->append({"a", "origin"},
                          std::array{NumberedFrame{static_cast<std::uint64_t>(number), frame(at, 1, 3)}});
            progress->stored = number;
            maintain(at);
        });
        open();
        const Seconds found = total({0, kStart + 9000 * kDay});
        ASSERT_TRUE(found == 3 * progress->stored || found == 3 * (progress->stored + 1)) << kills;
    }
    EXPECT_GT(progress->stored, 0);
    EXPECT_EQ(sql("SELECT count(*) FROM pragma_integrity_check WHERE integrity_check != 'ok'"), 0);
}

TEST_F(Crash, WhileAStoreIsSetAsideLosesNothingEither) {
    open();
    for (Seconds at = 0; at < 100; ++at) {
        count(kStart + at);
    }
    const auto id = store->id();
    set_log_muted(true);
    for (int kills = 0; kills < 30; ++kills) {
        kill_during([&] {
            leave_damage_note(directory, "a false alarm");
            open();
        });
        open();
        ASSERT_EQ(total(), 100U) << kills;
        ASSERT_EQ(store->id(), id);
    }
    set_log_muted(false);
}

}  // namespace
}  // namespace inquest
