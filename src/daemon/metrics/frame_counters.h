#pragma once

#include <memory>
#include <mutex>

#include "daemon/metrics/pending_names.h"
#include "module/module.h"
#include "module/top_k.h"

namespace inquest {

// Running totals of the frames that passed through this process. Safe to call from several threads.
class FrameCounters {
public:
    explicit FrameCounters(const Module& module);

    void count(const std::string& host, const Frame& frame, const Config& config);
    void write(MetricsWriter& out);

private:
    static constexpr std::size_t kHealthSeries = 200;

    std::mutex mutex_;
    PendingNames pending_names_;
    std::vector<std::unique_ptr<DatasetCounters>> of_datasets_;
    TopK losses_{kHealthSeries};
    TopK sources_{kHealthSeries};
    std::uint64_t frames_ = 0;
    Seconds newest_ = 0;
};

}  // namespace inquest
