#include "daemon/api/query_queue.h"

#include <future>

#include <gmock/gmock.h>

#include "core/scanning.h"

namespace inquest {
namespace {

class Queries : public testing::Test {
protected:
    using Answer = std::future<std::optional<Response>>;

    // Returns once the queue has the question: only then does it ask whether the client has left.
    Answer ask(std::string text, std::string client, std::function<Response()> answer,
               const std::atomic<bool>& has_left) {
        const auto is_waiting = std::make_shared<std::atomic<bool>>();
        auto future = std::async(
            std::launch::async, &QueryQueue::ask, &queue,
            QueryQueue::Question{std::move(text), std::move(client), false, std::move(answer), [&has_left, is_waiting] {
                                     *is_waiting = true;
                                     return has_left.load();
                                 }});
        while (!*is_waiting && future.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready) {
        }
        return future;
    }

    static std::string body_of(Answer& answer) { return answer.get().value_or(Response{.body = "left"}).body; }

    static void work_until(const std::atomic<bool>& is_done) {
        for (checkpoint(); !is_done; checkpoint()) {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
    }

    std::function<Response()> held(std::string body, std::size_t bytes = 0) {
        return [this, text = std::move(body), bytes] {
            ++runs;
            const Reservation memory(bytes);
            work_until(may_end);
            return Response{.body = text};
        };
    }

    std::atomic<bool> stays = false;
    std::atomic<bool> leaves = false;
    std::atomic<bool> may_end = false;
    std::atomic<int> runs = 0;
    QueryQueue queue{{.at_once = 3, .bytes = 1000}};
};

TEST_F(Queries, ThatAreEqualShareOneAnswerWhichOutlivesTheFirstWhoAsked) {
    auto first = ask("q", "a", held("one"), leaves);
    auto second = ask("q", "b", held("two"), stays);
    leaves = true;
    EXPECT_EQ(body_of(first), "left");
    may_end = true;
    EXPECT_EQ(body_of(second), "one");
    EXPECT_EQ(runs, 1);
}

TEST_F(Queries, EndWhenTheirClientsHaveLeft) {
    std::array abandoned{ask("1", "a", held(""), leaves), ask("2", "b", held(""), leaves),
                         ask("3", "c", held(""), leaves)};
    auto next = ask("4", "d", [] { return Response{.body = "done"}; }, stays);
    leaves = true;
    EXPECT_EQ(body_of(next), "done");
}

TEST_F(Queries, OfOneClientLeaveAPlaceForAnother) {
    std::vector<Answer> many;
    for (const char* text : {"1", "2", "3", "4"}) {
        many.push_back(ask(text, "script", held(text), stays));
    }
    auto other = ask("5", "person", [] { return Response{.body = "done"}; }, stays);
    EXPECT_EQ(body_of(other), "done");
    may_end = true;
    EXPECT_EQ(body_of(many.back()), "4");
}

TEST_F(Queries, ThatDoNotFitTogetherAreAnsweredOneAfterTheOther) {
    std::atomic<int> fitting = 0;
    const auto large = [&] {
        const Reservation memory(600);
        ++runs;
        work_until(may_end);
        ++fitting;
        return Response{.body = "done"};
    };
    std::array answers{ask("1", "a", large, stays), ask("2", "b", large, stays)};
    while (runs < 3) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    may_end = true;
    EXPECT_EQ(body_of(answers[0]) + body_of(answers[1]), "donedone");
    EXPECT_EQ(fitting, 2);
}

TEST_F(Queries, ThatDoNotFitAloneAreRefused) {
    EXPECT_THROW(ask("1", "a", held("", 1001), stays).get(), TooLarge);
}

}  // namespace
}  // namespace inquest
