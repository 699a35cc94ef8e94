// lab/tools/mishaps tries random sequences. These are the situations that it cannot stage, or would not look into.
#include "daemon/push/outbox.h"

#include <sys/resource.h>

#include <csignal>

#include <gmock/gmock.h>

#include "daemon/api/receiver.h"
#include "daemon/push/hub_choice.h"
#include "store/sqlite/damage.h"
#include "store/sqlite/scratch_store_test.h"

namespace inquest {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

constexpr Seconds kNine = ScratchStore::kStart;

struct Sending : testing::Test {
    Sending() {
        set_log_muted(true);
        start_hub();
    }
    ~Sending() override { set_log_muted(false); }

    Instant instant() const { return {now * kNsPerSecond, (now - kNine) * kNsPerSecond, "boot"}; }

    void start_hub() {
        receiver.reset();
        hub.open();
        const auto ignore = [](const std::string&, const Frame&) {};
        const auto count = [this](const std::string&, const Frame& frame) {
            observed += frame.row_count() > 0 ? frame.data.front().total(0) : 0;
        };
        receiver.emplace(*hub.store, Catalog(), Receiver::Observers{ignore, count}, 1);
    }

    void start_agent() {
        outbox.reset();
        journal.reset();
        agent.open();
        journal.emplace(*agent.store, "a", "sender", instant());
        outbox.emplace(*journal);
    }

    void count(Seconds seconds, std::uint64_t kinds = 1) {
        if (!journal) {
            start_agent();
        }
        for (; seconds > 0; --seconds) {
            const auto frame = ScratchStore::frame(now++, 1, kinds);
            journal->add({frame}, instant());
            journal->flush();
        }
    }

    Receipt::State post(const Batch& batch) {
        return receiver->receive(encode_batch(batch), "10.0.0.1", instant()).state.value_or(Receipt::State{});
    }

    // Returns the pieces that were sent.
    std::vector<Piece> send(Outbox::Wanted wanted = {.greeting = true}) {
        std::vector<Piece> sent;
        for (; const auto batch = outbox->next(wanted, {}); wanted.greeting = false) {
            const auto receipt = post(*batch);
            now += receipt.verdict == Receipt::Verdict::later ? 1 : 0;
            outbox->take(receipt);
            sent.insert(sent.end(), batch->delivery.pieces.begin(), batch->delivery.pieces.end());
        }
        return sent;
    }

    // Which the hub notices, as it would after a query.
    void damage_hub(const char* sql) {
        hub.sql(sql);
        leave_damage_note(hub.directory, "a test");
        hub.maintain(now);
    }

    Seconds now = kNine;
    ScratchStore agent;
    ScratchStore hub;
    std::uint64_t observed = 0;
    std::optional<Receiver> receiver;
    std::optional<Journal> journal;
    std::optional<Outbox> outbox;
};

TEST_F(Sending, SendsOneFrameForEachWindowOnceItHasEnded) {
    count(25);
    const auto pieces = send({10, kNine + 25});
    ASSERT_EQ(pieces.size(), 2U);
    EXPECT_EQ(pieces[1].interval(), (TimeRange{kNine + 10, kNine + 20}));
    EXPECT_EQ(hub.total(), 20U);
    EXPECT_THAT(send({10, kNine + 29}), IsEmpty());
    EXPECT_EQ(send({10, kNine + 30}).size(), 1U);
}

TEST_F(Sending, IsNotHeldUpByAFrameFromBeforeTheClockWasSetBack) {
    start_agent();
    journal->add({ScratchStore::frame(kNine + kHour, 1), ScratchStore::frame(kNine, 1)}, instant());
    send({10, kNine + 10});
    EXPECT_EQ(hub.total(), 2U);
}

TEST_F(Sending, ABatchThatComesAgainIsStoredAndObservedOnce) {
    count(3);
    outbox->take(post(outbox->next({}, {}).value_or(Batch{})));
    const auto batch = outbox->next({}, {}).value_or(Batch{});
    post(batch);
    start_hub();
    auto again = batch;
    again.delivery.offered = 3;
    post(again);
    EXPECT_EQ(hub.total(), 3U);
    EXPECT_EQ(observed, 3U);
}

TEST_F(Sending, LiveDataGoesAheadOfABacklog) {
    count(1000);
    send({.backlog = false});
    count(1);
    send({.backlog = false});
    EXPECT_EQ(hub.total({now - 1, now}), 1U);
    EXPECT_EQ(hub.total(), 1U);
    send();
    EXPECT_EQ(hub.total(), 1001U);
}

TEST_F(Sending, AfterWeeksEachTimeArrivesAtTheFinestStepThatIsLeft) {
    for (const Seconds age : {40 * kDay, 3 * kDay, kMinute}) {
        now = kNine + 50 * kDay - age;
        count(30);
        if (age == 40 * kDay) {
            send();
            count(20);
        }
    }
    agent.maintain(now);
    send();

    EXPECT_EQ(hub.total(), 110U);
    for (const auto& [age, step] : {std::pair{40 * kDay, kHour}, {3 * kDay, kMinute}, {kMinute, Seconds{1}}}) {
        const Seconds start = kNine + 50 * kDay - age;
        EXPECT_EQ(hub.scan({start, start + 1}).range.length(), step);
        EXPECT_THAT(hub.gaps({start, start + 30}), IsEmpty());
    }
}

TEST_F(Sending, AMinuteThatAnotherRunBeganIsNotShownAsOneOfItsSeconds) {
    count(20);
    send();
    start_agent();
    count(20);
    now += 2 * kDay;
    agent.maintain(now);
    send();
    EXPECT_EQ(hub.scan({kNine, kNine + 1}).range.length(), kMinute);
    EXPECT_EQ(hub.total(), 40U);
}

TEST_F(Sending, TheRestOfAMinuteWithTooManyRowsKeepsItsTotal) {
    count(2, 3000);
    send();
    count(1, 6000);
    now += 2 * kDay;
    agent.maintain(now);
    hub.maintain(now);
    send();
    EXPECT_EQ(hub.total(), 12'000U);
    EXPECT_THAT(hub.gaps({kNine, kNine + 3}), IsEmpty());
}

TEST_F(Sending, WhatDamageTookFromTheHubComesBackAndIsNoGap) {
    count(100);
    send();
    damage_hub("UPDATE blocks SET data = 'x' WHERE id = 90");
    ASSERT_EQ(hub.total(), 99U);
    ASSERT_EQ(hub.gaps({kNine, now}).size(), 1U);
    send();
    EXPECT_EQ(hub.total(), 100U);
    EXPECT_THAT(hub.gaps({kNine, now}), IsEmpty());
}

TEST_F(Sending, ASecondThatLivesOnInItsMinuteIsNotAddedAgain) {
    count(100);
    send();
    hub.maintain(now);
    damage_hub("UPDATE blocks SET data = 'x' WHERE id = 10");
    send();
    EXPECT_EQ(hub.total(), 100U);
    EXPECT_EQ(hub.gaps({kNine, now}).size(), 1U);
}

TEST_F(Sending, AHubThatHasLostItsCursorsButNotItsRowsCountsNothingTwice) {
    count(100);
    send();
    damage_hub("DROP TABLE records");
    count(5);
    send();
    EXPECT_EQ(hub.total(), 105U);
}

TEST_F(Sending, AMachineRolledBackWithItsMemoryLosesNothing) {
    count(5);
    send();
    // Its other self went on with the same run, and no step of the clock gives that away.
    Piece other{RangeSet({6, 50}), ScratchStore::frame(now, 1000)};
    post({"a", "sender", {}, {journal->state().live, "", true, 5, 5, {other}}});
    count(2);
    send();
    EXPECT_EQ(hub.total(), 1007U);
    EXPECT_THAT(hub.gaps({kNine + 5, kNine + 7}).at(0).reason, HasSubstr("copied or rolled back"));
}

TEST_F(Sending, AQuestionThatWasOvertakenThroughAnotherHubOfTheStoreIsNoFork) {
    count(3);
    send();
    Outbox slow(*journal);
    const auto question = slow.next({}, {}).value_or(Batch{});
    count(2);
    send();
    const auto late_answer = post(question);
    ASSERT_EQ(late_answer.verdict, Receipt::Verdict::forked);
    slow.take(late_answer);
    send();
    EXPECT_EQ(hub.total(), 5U);
    EXPECT_THAT(hub.gaps({kNine, now}), IsEmpty());
}

// The agent is the second of its name.
struct SendingAsNumber2 : Sending {
    SendingAsNumber2() {
        const AgentReport first{"a", (kNine + kHour) * kNsPerSecond, "10.0.0.2", {}, "another sender", "a"};
        const AgentReport second{"a#2", kNine * kNsPerSecond, "10.0.0.1", {}, "sender", "a"};
        hub.store->put(std::array{first.record(), second.record()});
    }

    std::uint64_t total_of(const std::string& host) const {
        return hub.store->scan({&losses::dataset(), kAllTime, {}, {{"host", {host}}}}).rows().total(0);
    }
};

TEST_F(SendingAsNumber2, KeepsThatNameForItsPastWhenItIsRenamedAndTheHubHasLostIt) {
    count(4);
    send();
    ASSERT_EQ(total_of("a#2"), 4U);
    for (const char* sql : {"DELETE FROM blocks", "DELETE FROM unrolled", "DELETE FROM records"}) {
        hub.sql(sql);
    }
    start_hub();
    outbox.reset();
    journal.emplace(*agent.store, "b", "sender", instant());
    outbox.emplace(*journal);
    send();
    EXPECT_EQ(total_of("a#2"), 4U);
    EXPECT_EQ(total_of("a"), 0U);
}

TEST_F(Sending, HoursOfAFullDiskFitInMemoryAndReachBothStoresOnce) {
    count(1);
    std::signal(SIGXFSZ, SIG_IGN);
    for (int second = 0; second < 2000; ++second) {
        const auto frame = ScratchStore::frame(now, 1);
        now += 5;
        journal->add({frame}, instant());
        const rlimit none{0, RLIM_INFINITY};
        const rlimit any{RLIM_INFINITY, RLIM_INFINITY};
        ::setrlimit(RLIMIT_FSIZE, &none);
        const bool fails =
            second % 100 != 0 || !testing::Value([&] { journal->flush(); }, testing::Not(testing::Throws<Error>()));
        ::setrlimit(RLIMIT_FSIZE, &any);
        ASSERT_TRUE(fails);
        if (second == 7) {
            send();
        }
    }
    EXPECT_LT(send().size(), 800U);
    EXPECT_EQ(hub.total(), 2001U);
    journal->flush();
    EXPECT_EQ(agent.total(), 2001U);
    EXPECT_THAT(send(), IsEmpty());
}

TEST_F(Sending, HistoryOfFormat1GoesToAHubThatLacksItAndNotToOneThatHasIt) {
    for (const auto* place : {&agent, &hub}) {
        receiver.reset();
        hub.store.reset();
        std::filesystem::remove_all(place->directory);
        std::filesystem::create_directory(place->directory);
        std::filesystem::copy_file("tests/fixtures/store-format-1.db", place->path());
    }
    now = kNine + 4 * kHour;
    start_hub();
    start_agent();
    const auto total = agent.total();
    send();
    EXPECT_EQ(hub.total(), total);

    hub.store.reset();
    std::filesystem::remove_all(hub.directory);
    start_hub();
    send();
    EXPECT_EQ(hub.total({kNine, now}), 321U);
}

TEST_F(Sending, TwoHostsOfOneNameEachHaveTheirOwnHistoryOfFormat1) {
    now = kNine + 4 * kHour;
    for (const char* new_id :
         {"UPDATE facts SET value = 1 WHERE name = 'store_id'", "UPDATE facts SET value = 2 WHERE name = 'store_id'"}) {
        outbox.reset();
        journal.reset();
        agent.store.reset();
        std::filesystem::remove_all(agent.directory);
        std::filesystem::create_directory(agent.directory);
        std::filesystem::copy_file("tests/fixtures/store-format-1.db", agent.path());
        agent.sql(new_id);
        const auto heard_ns = (now + kHour) * kNsPerSecond;
        if (hub.total() > 0) {
            hub.store->put(std::array{AgentReport{"a", heard_ns, "10.0.0.2", {}, "another sender", "a"}.record(),
                                      AgentReport{"a#2", heard_ns, "10.0.0.1", {}, "sender", "a"}.record()});
            start_hub();
        }
        start_agent();
        send();
    }
    EXPECT_EQ(hub.total({kNine, now}), 2 * 321U);
}

TEST(HubChoice, FeedsEachStoreThroughOneHubAndReturnsToThePreferredOneLater) {
    HubChoice choice(3);
    const auto chosen = [&](Seconds time) {
        std::string hubs;
        for (std::size_t hub = 0; hub < 3; ++hub) {
            hubs += choice.is_chosen(hub, time * kNsPerSecond) ? std::to_string(hub) : "";
        }
        return hubs;
    };
    EXPECT_EQ(chosen(0), "012");
    choice.answered(0, "shared", true);
    choice.answered(1, "shared", false);
    choice.answered(2, "own", true);
    EXPECT_EQ(chosen(0), "02");
    choice.failed(0, 0);
    choice.failed(2, 0);
    EXPECT_EQ(chosen(1), "12");
    EXPECT_TRUE(choice.answered(1, "shared", true));
    EXPECT_EQ(chosen(10 * kMinute), "02");
}

}  // namespace
}  // namespace inquest
