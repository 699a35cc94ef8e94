#include "api/receiver.h"

#include "base/handle.h"
#include "protocol/batch.h"

namespace inquest {
namespace {

// Unpacking only computes, so more at once would add memory and no speed.
std::ptrdiff_t batches_unpacked_at_once() {
    return std::clamp(std::thread::hardware_concurrency(), 2U, 16U);
}

void end_unpacking(std::counting_semaphore<>* unpacking) {
    unpacking->release();
}

}  // namespace

Receiver::Receiver(Store& store, OnStored on_stored)
    : store_(store),
      on_stored_(std::move(on_stored)),
      unpacking_(batches_unpacked_at_once()),
      reporter_("storing the agents' reports", std::chrono::seconds(2), [this] { store_reports(); }) {}

Route Receiver::route(Guard agents) {
    return {"POST", std::string(kPushPath), std::move(agents),
            [this](const Request& request) { return receive(request); }, kMaxBatchBytes};
}

Response Receiver::receive(const Request& request) {
    const auto received_ns = wall_ns();
    if (request.body.empty()) {  // `doctor`, trying the token and the clock.
        return {200, "application/octet-stream", Receipt{received_ns, received_ns}.encode()};
    }
    const auto batch = [&] {
        unpacking_.acquire();
        const Handle<std::counting_semaphore<>, end_unpacking> turn(&unpacking_);
        return decode_batch(request.body);
    }();
    try {
        if (!batch.frames.empty()) {
            store_.append(batch.origin, batch.frames);
        }
    } catch (const std::exception& error) {
        const std::lock_guard lock(mutex_);
        store_trouble_.failed(error.what());
        return error_response(503, "the hub cannot store batches", "see the hub's log");
    }
    if (on_stored_) {
        on_stored_(batch.origin, batch.frames);
    }
    const std::lock_guard lock(mutex_);
    if (!batch.frames.empty()) {
        store_trouble_.succeeded();
    }
    reports_[batch.origin.host] = {batch.origin.host, received_ns, request.peer, batch.status};
    return {200, "application/octet-stream", Receipt{received_ns, wall_ns()}.encode()};
}

void Receiver::store_reports() {
    std::unique_lock lock(mutex_);
    auto waiting = std::exchange(reports_, {});
    lock.unlock();
    std::vector<Record> records;
    records.reserve(waiting.size());
    for (const auto& [host, report] : waiting) {
        records.push_back(report.record());
    }
    try {
        if (!records.empty()) {
            store_.put(records);
        }
    } catch (const std::exception&) {
        lock.lock();
        reports_.merge(waiting);
        throw;
    }
}

}  // namespace inquest
