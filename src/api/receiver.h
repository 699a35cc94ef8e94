#pragma once

#include <map>
#include <mutex>
#include <semaphore>

#include "base/log.h"
#include "base/periodic.h"
#include "http/message.h"
#include "model/agents.h"

namespace inquest {

// The hub's end of the protocol: stores agents' batches, and notes who was heard from.
class Receiver {
public:
    // Hears of frames once they are stored, also of those that were sent before. Called from several threads.
    using OnStored = std::function<void(const Origin&, std::span<const NumberedFrame>)>;

    explicit Receiver(Store& store, OnStored on_stored = {});

    // It must not outlive this object.
    Route route(Guard agents);

    // Stores the reports that are waiting. This happens by itself every few seconds.
    void store_reports();

private:
    Response receive(const Request& request);

    Store& store_;
    OnStored on_stored_;
    std::counting_semaphore<> unpacking_;
    std::mutex mutex_;
    TroubleLog store_trouble_{"storing batches"};
    std::map<std::string, AgentReport> reports_;
    Periodic reporter_;
};

}  // namespace inquest
