#include "daemon/maintenance.h"

#include <malloc.h>

namespace inquest {

Maintenance::Maintenance(DurableStore& store, const Retention& retention, std::function<bool()> leads)
    : store_(store),
      leads_(std::move(leads)),
      enforcer_(store),
      retention_(retention),
      thread_("maintaining the store", std::chrono::seconds(5), [this] { work(); }) {}

void Maintenance::use(const Retention& retention) {
    const std::lock_guard lock(mutex_);
    retention_ = retention;
    thread_.wake();
}

void Maintenance::work() {
    std::unique_lock lock(mutex_);
    const auto retention = retention_;
    lock.unlock();
    if (!(leads_() ? enforcer_.step(retention, Instant::now()) : store_.maintain(wall_seconds(), {}))) {
        lock.lock();
        thread_.wake();
    }
    // A roll-up needs megabytes for a moment.
    ::malloc_trim(0);
}

}  // namespace inquest
