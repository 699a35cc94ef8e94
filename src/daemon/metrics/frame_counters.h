#pragma once

#include <memory>
#include <mutex>

#include "daemon/metrics/pacer.h"
#include "daemon/metrics/pending_names.h"
#include "module/module.h"
#include "module/top_k.h"

namespace inquest {

// Running totals of the frames that passed through this process. Safe to call from several threads.
class FrameCounters {
public:
    explicit FrameCounters(const Module& module);

    void count(const std::string& host, const Frame& frame, const Config& config, std::int64_t now_ns);
    void write(MetricsWriter& out, std::int64_t now_ns);

private:
    static constexpr std::size_t kHealthSeries = 200;

    void count_rows(const Rows& rows, const Config& config);
    void release(std::int64_t now_ns);

    std::mutex mutex_;
    Config config_;  // As it was when `pacer_` was last given rows.
    Pacer pacer_;
    std::int64_t released_ns_ = 0;
    PendingNames pending_names_;
    std::vector<std::unique_ptr<DatasetCounters>> of_datasets_;
    TopK losses_{kHealthSeries};
    TopK sources_{kHealthSeries};
    std::uint64_t frames_ = 0;
    Seconds newest_ = 0;
};

}  // namespace inquest
