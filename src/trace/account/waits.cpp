#include "trace/account/waits.h"

namespace inquest::trace {
namespace {

Reason named(Use use, std::string_view noun, const std::string& name, std::string request = {}) {
    const std::string_view article = !name.empty() ? "the " : use == Use::rpc ? "an " : "a ";
    return {.use = use, .what = std::string(article).append(noun), .on = name, .request = std::move(request)};
}

Reason of_origin(const Origin& origin) {
    switch (origin.use) {
        case Use::disk: return named(Use::disk, "disk", origin.on, origin.request);
        case Use::rpc: return named(Use::rpc, "RPC server", origin.on, origin.request);
        case Use::network: return named(Use::network, "network peer", origin.on);
        default: return {.use = Use::timer, .what = "a time-out"};
    }
}

bool comes_from(const Wake& wake, Use use) {
    return wake.origin && wake.origin->use == use;
}

// Waits for storage have time-outs of their own, and are woken by whoever else waited, so such wakers say nothing.
std::optional<Reason> of_storage(const Sleep& sleep, const Site& site, const Wake& wake) {
    if (comes_from(wake, Use::rpc) || (comes_from(wake, Use::disk) && site.place != Place::rpc)) {
        return of_origin(*wake.origin);
    }
    if (site.is_remote || site.place == Place::rpc) {
        return named(Use::rpc, "RPC server", sleep.source);
    }
    if (site.is_local) {
        return named(Use::disk, "disk", sleep.source);
    }
    return std::nullopt;
}

// For a thread that has not said what it waits for.
Reason of_waker(const Site& site, const Wake& wake, const std::string& waker) {
    if (wake.by_sigchld || wake.channel == Place::child) {
        return named(Use::child, "child", wake.by_kernel_thread ? "" : wake.name);
    }
    // The kernel's own timers end waits for all kinds of things.
    if (wake.origin && !wake.by_signal &&
        (wake.origin->use != Use::timer || site.function.empty() || site.place == Place::poll ||
         site.place == Place::signal)) {
        return of_origin(*wake.origin);
    }
    switch (wake.channel) {
        case Place::pipe: return {.use = Use::pipe, .what = "a pipe", .by = waker};
        case Place::local_socket: return {.use = Use::network, .what = "a local socket", .by = waker};
        case Place::event: return {.what = "an event", .by = waker};
        default: break;
    }
    if (site.place == Place::signal) {
        return {.what = "a signal"};
    }
    if (!waker.empty() && !wake.by_kernel_thread) {
        return {.what = "the process", .on = waker};
    }
    if (site.place == Place::poll) {
        return {.what = "any of the descriptors that it polled"};
    }
    return site.function.empty() ? Reason{.what = "something unknown"}
                                 : Reason{.what = "something in", .on = site.function};
}

Reason of_site(const Sleep& sleep, const Site& site, const Wake& wake, const std::string& waker) {
    switch (site.place) {
        case Place::file_lock:
            return {.use = Use::lock,
                    .what = sleep.file.empty() ? "a file lock" : "the lock on",
                    .on = sleep.file,
                    .by = wake.by_kernel_thread ? "" : waker};
        case Place::kernel_lock: return {.use = Use::lock, .what = "a lock in the kernel", .by = waker};
        case Place::futex:
            if (comes_from(wake, Use::timer) && !wake.by_signal) {
                return of_origin(*wake.origin);
            }
            return wake.by_exit && !waker.empty()
                       ? Reason{.use = Use::child, .what = "the end of the thread", .on = wake.name}
                       : Reason{.use = Use::lock, .what = "a lock or condition", .by = waker};
        case Place::pipe: {
            auto reason = named(Use::pipe, "pipe", sleep.file);
            reason.by = waker;
            return reason;
        }
        case Place::child: return named(Use::child, "child", waker.empty() ? "" : wake.name);
        case Place::timer: return {.use = Use::timer, .what = "a timer"};
        case Place::socket:
            return named(Use::network, "network peer",
                         sleep.peer.empty() && comes_from(wake, Use::network) ? wake.origin->on : sleep.peer);
        case Place::local_socket: return {.use = Use::network, .what = "a local socket", .by = waker};
        case Place::event: return {.what = "an event", .by = waker};
        case Place::terminal: return {.what = "the terminal"};
        case Place::stopped: return {.what = "the end of a stop"};
        case Place::writeback:
            if (auto reason = of_storage(sleep, site, {})) {
                reason->request = "writeback";
                return *reason;
            }
            return {.what = "writeback"};
        case Place::rpc:
        case Place::storage:
            if (auto reason = of_storage(sleep, site, wake)) {
                return *reason;
            }
            break;
        default: break;
    }
    return of_waker(site, wake, waker);
}

}  // namespace

Reason reason_for_wait(const Sleep& sleep, const Wake& wake, const std::string& waker) {
    static const Site unseen;
    const Site& site = sleep.site ? *sleep.site : unseen;
    auto reason = of_site(sleep, site, wake, waker);
    reason.call = site.call;
    reason.subsystems = site.subsystems;
    return reason;
}

}  // namespace inquest::trace
