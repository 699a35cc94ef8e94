// Work that another thread can end, and whose memory is counted.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

namespace inquest {

// Not an Error, so that nothing takes it for a failure to retry.
class Interrupted : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct Workload {
    bool gives_way = true;  // It waits when a store needs its readers gone.
    std::atomic<bool> is_cancelled = false;
    std::atomic<std::int64_t> bytes = 0;
    std::function<void()> check_memory;  // It may throw, on any of the workload's threads.
};

// While it lives, this thread works for the workload, or for none.
class WorkingFor {
public:
    explicit WorkingFor(Workload* workload) : before_(std::exchange(current_, workload)) {}
    ~WorkingFor() { current_ = before_; }
    WorkingFor(const WorkingFor&) = delete;
    WorkingFor& operator=(const WorkingFor&) = delete;

    static Workload* current() { return current_; }

private:
    static inline thread_local Workload* current_ = nullptr;
    Workload* before_;
};

inline bool is_cancelled() {
    return WorkingFor::current() != nullptr && WorkingFor::current()->is_cancelled;
}

// Long work calls it often. It throws if this thread's workload must end.
inline void checkpoint() {
    if (is_cancelled()) {
        throw Interrupted("the work was cancelled");
    }
    if (const Workload* workload = WorkingFor::current(); workload != nullptr && workload->check_memory) {
        workload->check_memory();
    }
}

inline void count_memory(std::int64_t bytes) {
    if (Workload* workload = WorkingFor::current()) {
        workload->bytes.fetch_add(bytes, std::memory_order_relaxed);
    }
}

// Counts memory that is about to be taken in many small parts.
class Reservation {
public:
    explicit Reservation(std::size_t bytes) : bytes_(static_cast<std::int64_t>(bytes)) { count_memory(bytes_); }
    ~Reservation() { count_memory(-bytes_); }
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;

private:
    std::int64_t bytes_;
};

template <class T>
struct CountingAllocator {
    using value_type = T;

    static T* allocate(std::size_t count) {
        count_memory(static_cast<std::int64_t>(count * sizeof(T)));
        return std::allocator<T>().allocate(count);
    }

    static void deallocate(T* items, std::size_t count) {
        count_memory(-static_cast<std::int64_t>(count * sizeof(T)));
        std::allocator<T>().deallocate(items, count);
    }

    bool operator==(const CountingAllocator&) const = default;
};

template <class T>
using CountedVector = std::vector<T, CountingAllocator<T>>;

// From now on this thread, and those that it starts, get the CPU time that the others leave.
void lower_thread_priority();

}  // namespace inquest
