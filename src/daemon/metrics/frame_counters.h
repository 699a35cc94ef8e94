#pragma once

#include <mutex>

#include "core/config.h"
#include "core/frame.h"
#include "module/top_k.h"
#include "daemon/metrics/pending_names.h"
#include "format/prometheus/writer.h"

namespace inquest {

// Running totals of the frames that passed through this process. Safe to call from several threads.
class FrameCounters {
public:
    static constexpr std::size_t kPlaces = 50;
    static constexpr std::size_t kHealthPlaces = 200;

    void count(const std::string& host, const Frame& frame, const std::vector<TenantConfig>& tenants);
    void write(MetricsWriter& out);

private:
    void count_traffic(const Rows& rows);
    void count_requests(const Rows& rows, const std::vector<TenantConfig>& tenants);
    void write_requests(MetricsWriter& out);

    std::mutex mutex_;
    WaitingRoom waiting_room_;
    Leaders users_{kPlaces};
    Leaders sites_{kPlaces};
    Leaders tenants_{kPlaces};
    Leaders losses_{kHealthPlaces};
    Leaders sources_{kHealthPlaces};
    std::uint64_t frames_ = 0;
    Seconds newest_ = 0;
};

}  // namespace inquest
