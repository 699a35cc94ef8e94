#pragma once

#include <array>
#include <vector>

#include "links/flows/flow_record.h"

namespace inquest::flows {

// Many exporters give each report of a long flow the start of the whole flow, and some the counts of the whole flow.
// This remembers the last report of the heaviest flows, in fixed memory.
class LongFlows {
public:
    static constexpr std::size_t kUsualCount = 65'536;

    explicit LongFlows(std::size_t count = kUsualCount) : buckets_(count / Bucket().size()) {}

    // Leaves in the record only the time and the counts that no earlier report had.
    void keep_what_is_new(const Address& exporter, FlowRecord& record);

private:
    struct Report {
        std::size_t flow = 0;
        Interval time;
        std::uint64_t bytes = 0;  // This and `packets` are as the exporter wrote them.
        std::uint64_t packets = 0;
    };
    using Bucket = std::array<Report, 4>;

    std::vector<Bucket> buckets_;
};

}  // namespace inquest::flows
