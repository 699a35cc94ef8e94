#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "base/periodic.h"
#include "base/workload.h"
#include "module/module.h"

namespace inquest {

// Runs a hub's summarizers on a thread of their own, at a low priority.
class Summarizing {
public:
    Summarizing(const Module& module, DurableStore& store, const std::atomic<std::shared_ptr<const Config>>& config,
                std::function<bool()> leads);
    ~Summarizing() { stop(); }

    void stop() { workload_.is_cancelled = true; }

    void note(const Frame& frame);

private:
    void work();

    DurableStore& store_;
    const std::atomic<std::shared_ptr<const Config>>& config_;
    std::function<bool()> leads_;
    std::vector<std::unique_ptr<Summarizer>> summarizers_;
    Workload workload_;
    Periodic thread_;
};

}  // namespace inquest
