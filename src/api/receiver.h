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
    explicit Receiver(Store& store);

    // It must not outlive this object.
    Route route(Guard agents);

    // Stores the reports that are waiting. This happens by itself every few seconds.
    void store_reports();

private:
    Response receive(const Request& request);

    Store& store_;
    std::counting_semaphore<> unpacking_;
    std::mutex mutex_;
    TroubleLog store_trouble_{"storing batches"};
    std::map<std::string, AgentReport> reports_;
    Periodic reporter_;
};

}  // namespace inquest
