#pragma once

#include "base/periodic.h"
#include "store/retention/enforcer.h"

namespace inquest {

// Keeps a store rolled up and within its retention, on a thread of its own.
class Maintenance {
public:
    // Of several hubs on one store, only the one that `leads` decides what expires.
    Maintenance(DurableStore& store, const Retention& retention, std::function<bool()> leads = [] { return true; });

    void use(const Retention& retention);

private:
    void work();

    DurableStore& store_;
    std::function<bool()> leads_;
    RetentionEnforcer enforcer_;
    std::mutex mutex_;
    Retention retention_;
    Periodic thread_;
};

}  // namespace inquest
