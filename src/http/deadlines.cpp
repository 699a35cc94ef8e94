#include "http/deadlines.h"

#include <sys/socket.h>

#include "base/clock.h"

namespace inquest {

Deadlines::Deadlines() : watch_("the listener", std::chrono::milliseconds(500), [this] { hang_up_on_the_late(); }) {}

void Deadlines::set(int socket, std::int64_t from_now_ns) {
    const std::lock_guard lock(mutex_);
    due_ns_[socket] = monotonic_ns() + from_now_ns;
}

void Deadlines::extend(int socket, std::int64_t by_ns) {
    const std::lock_guard lock(mutex_);
    if (const auto found = due_ns_.find(socket); found != due_ns_.end()) {
        found->second += by_ns;
    }
}

void Deadlines::clear(int socket) {
    const std::lock_guard lock(mutex_);
    due_ns_.erase(socket);
}

void Deadlines::hang_up_on_the_late() {
    const std::lock_guard lock(mutex_);
    const auto now_ns = monotonic_ns();
    std::erase_if(due_ns_, [&](const auto& entry) {
        if (entry.second < now_ns) {
            ::shutdown(entry.first, SHUT_RDWR);
        }
        return entry.second < now_ns;
    });
}

}  // namespace inquest
