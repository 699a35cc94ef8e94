#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace inquest {

// Runs `work` on a thread of its own: at once, then every `period` or when woken. A failure is logged under
// `name` and the work is tried again. Destruction waits for the run in progress, so declare it as the last member.
class Periodic {
public:
    Periodic(std::string name, std::chrono::nanoseconds period, std::function<void()> work);
    ~Periodic();

    void wake();

private:
    void loop(const std::string& name, std::chrono::nanoseconds period, const std::function<void()>& work);

    std::mutex mutex_;
    std::condition_variable changed_;
    bool woken_ = false;
    bool stopping_ = false;
    std::thread thread_;
};

}  // namespace inquest
