#include "daemon/api/query_queue.h"

#include <algorithm>

#include "base/units.h"
#include "core/scanning.h"

namespace inquest {
namespace {

constexpr std::chrono::milliseconds kClientsCheckedEvery{100};

// A query that has less than this part of the budget is never made to give way.
constexpr std::int64_t kSmallPart = 20;

class GivesWay : public Interrupted {
public:
    GivesWay() : Interrupted("another query needs the memory") {}
};

}  // namespace

struct QueryQueue::Job {
    Question question;
    std::size_t askers = 0;
    Seconds begun_at = 0;
    bool has_given_way = false;  // Only one such runs at a time, and the others give way to it.
    Workload workload;
    std::thread thread;
    bool is_done = false;
    Response response;
    std::exception_ptr failure;
};

QueryQueue::~QueryQueue() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return running_.empty(); });
    join_finished();
}

void QueryQueue::join_finished() {
    std::ranges::for_each(std::exchange(finished_, {}), &std::thread::join);
}

std::optional<Response> QueryQueue::ask(Question question) {
    std::unique_lock lock(mutex_);
    join_finished();
    const auto has_left = std::move(question.has_left);
    std::shared_ptr<Job> job;
    for (const auto* jobs : {&waiting_, &running_}) {
        for (const auto& other : *jobs) {
            if (other->question.text == question.text && !other->workload.is_cancelled &&
                (jobs == &waiting_ || !question.is_about_now || other->begun_at == wall_seconds())) {
                job = other;
            }
        }
    }
    if (!job) {
        job = waiting_.emplace_back(std::make_shared<Job>());
        job->question = std::move(question);
    }
    ++job->askers;
    start_some();
    // A client may close its sending side and still wait for a quick answer.
    const auto patient_until = std::chrono::steady_clock::now() + kClientsCheckedEvery;
    while (!job->is_done) {
        changed_.wait_for(lock, kClientsCheckedEvery);
        if (!job->is_done && std::chrono::steady_clock::now() >= patient_until && has_left && has_left()) {
            if (--job->askers == 0) {
                job->workload.is_cancelled = true;
                waiting_.remove(job);
            }
            return std::nullopt;
        }
        start_some();
    }
    lock.unlock();
    if (job->failure) {
        std::rethrow_exception(job->failure);
    }
    return job->response;
}

// The client that has the fewest queries running goes first, and of those the one that has waited longest for a turn.
// One place is kept for a client that has none.
void QueryQueue::start_some() {
    while (running_.size() < limits_.at_once) {
        const auto running_for = [&](const Job& job) {
            return std::ranges::count(running_, job.question.client,
                                      [](const auto& each) { return each->question.client; });
        };
        const bool has_large = std::ranges::any_of(running_, [](const auto& each) { return each->has_given_way; });
        const auto must_wait = [&](const Job& job) {
            return (job.has_given_way && has_large) || (running_.size() + 1 == limits_.at_once && !running_.empty() &&
                                                        running_for(job) == std::ssize(running_));
        };
        const auto next = std::ranges::min_element(waiting_, {}, [&](const auto& job) {
            return std::tuple(must_wait(*job), running_for(*job), last_turns_[job->question.client]);
        });
        if (next == waiting_.end() || must_wait(**next)) {
            break;
        }
        Job& job = **next;
        job.begun_at = wall_seconds();
        job.workload.bytes = 0;
        job.workload.check_memory = [this, &job] { check_memory(job); };
        job.thread = std::thread([this, kept = *next] { run(*kept); });
        last_turns_[job.question.client] = ++turns_;
        running_.splice(job.has_given_way ? running_.begin() : running_.end(), waiting_, next);
    }
    if (waiting_.empty()) {
        last_turns_.clear();
    }
}

void QueryQueue::check_memory(const Job& job) {
    const auto own = job.workload.bytes.load();
    if (own < limits_.bytes / kSmallPart) {
        return;
    }
    if (own > limits_.bytes) {
        throw TooLarge("this query would take more than the " + format_bytes(static_cast<double>(limits_.bytes)) +
                       " of memory that all queries share");
    }
    const std::lock_guard lock(mutex_);
    std::int64_t of_it_and_older = 0;
    for (const auto& each : running_) {
        of_it_and_older += each->workload.bytes;
        if (each.get() == &job) {
            break;
        }
    }
    if (of_it_and_older > limits_.bytes) {
        throw GivesWay();
    }
}

void QueryQueue::run(Job& job) {
    lower_thread_priority();
    bool gives_way = false;
    try {
        const WorkingFor working(&job.workload);
        job.response = job.question.answer();
    } catch (const GivesWay&) {
        gives_way = !job.workload.is_cancelled;
        job.failure = gives_way ? nullptr : std::current_exception();
    } catch (const std::exception&) {
        job.failure = std::current_exception();
    }
    const std::lock_guard lock(mutex_);
    const auto own = std::ranges::find(running_, &job, &std::shared_ptr<Job>::get);
    finished_.push_back(std::move(job.thread));
    job.has_given_way = gives_way;
    job.is_done = !gives_way;
    if (gives_way && job.askers > 0) {
        waiting_.splice(waiting_.begin(), running_, own);
    } else {
        running_.erase(own);
    }
    changed_.notify_all();
}

}  // namespace inquest
