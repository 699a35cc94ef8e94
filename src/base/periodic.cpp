#include "base/periodic.h"

#include "base/log.h"
#include "base/workload.h"

namespace inquest {

Periodic::Periodic(std::string name, std::chrono::nanoseconds period, std::function<void()> work)
    : thread_(&Periodic::loop, this, std::move(name), period, std::move(work)) {}

Periodic::~Periodic() {
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    changed_.notify_one();
    thread_.join();
}

void Periodic::wake() {
    {
        const std::lock_guard lock(mutex_);
        woken_ = true;
    }
    changed_.notify_one();
}

void Periodic::loop(const std::string& name, std::chrono::nanoseconds period, const std::function<void()>& work) {
    TroubleLog trouble(name);
    std::unique_lock lock(mutex_);
    while (!stopping_) {
        woken_ = false;
        lock.unlock();
        const auto began = std::chrono::steady_clock::now();
        try {
            work();
            trouble.succeeded();
        } catch (const Interrupted& interruption) {
            log_debug(interruption.what());
        } catch (const std::exception& error) {
            trouble.failed(error.what());
        }
        lock.lock();
        changed_.wait_until(lock, began + period, [this] { return woken_ || stopping_; });
    }
}

}  // namespace inquest
