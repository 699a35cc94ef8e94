#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/clock.h"
#include "base/workload.h"
#include "http/message.h"

namespace inquest {

// Runs the queries of all readers within one budget of memory, at a low priority. Clients take turns, equal questions
// share one answer, and a query ends when all who asked it have left.
class QueryQueue {
public:
    struct Limits {
        std::size_t at_once = 4;
        std::int64_t bytes = 600'000'000;
    };

    struct Question {
        std::string text;          // The same for questions that have the same answer at one time.
        std::string client;        // Whose turn it takes.
        bool is_about_now = true;  // If so, it shares only an answer that is begun in the same second or later.
        std::function<Response()> answer;
        std::function<bool()> has_left;
    };

    explicit QueryQueue(Limits limits) : limits_(limits) {}
    ~QueryQueue();

    // Waits for the answer, and throws what it threw. Nothing if the client has left.
    std::optional<Response> ask(Question question);

private:
    struct Job;

    void start_some();
    void run(Job& job);
    void check_memory(const Job& job);
    void join_finished();

    Limits limits_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::list<std::shared_ptr<Job>> waiting_;
    std::list<std::shared_ptr<Job>> running_;  // The oldest first.
    std::list<std::thread> finished_;
    std::map<std::string, std::uint64_t> last_turns_;  // By client.
    std::uint64_t turns_ = 0;
};

}  // namespace inquest
