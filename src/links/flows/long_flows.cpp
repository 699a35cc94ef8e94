#include "links/flows/long_flows.h"

#include <algorithm>
#include <cstring>

namespace inquest::flows {
namespace {

// The time of an export is stated in whole seconds, so the ends of one report's records may differ by that.
constexpr std::int64_t kSameEndNs = kNsPerSecond;

// An active timeout is an hour at most.
constexpr std::int64_t kLongestSilenceNs = (kHour + kMinute) * kNsPerSecond;

template <class... Parts>
std::size_t hash_of(const Parts&... parts) {
    static_assert((std::has_unique_object_representations_v<Parts> && ...));
    std::array<char, (sizeof(Parts) + ...)> all{};
    char* next = all.data();
    ((std::memcpy(next, &parts, sizeof parts), next += sizeof parts), ...);
    return std::hash<std::string_view>{}({all.data(), all.size()});
}

}  // namespace

void LongFlows::keep_what_is_new(const Address& exporter, FlowRecord& record) {
    if (record.stated_start == 0) {
        return;
    }
    const auto flow =
        hash_of(exporter, record.format, record.observed, record.protocol, record.source, record.destination,
                record.source_port, record.destination_port, record.input, record.output, record.stated_start);
    Bucket& bucket = buckets_[flow % buckets_.size()];
    Report report{flow, record.time, record.bytes, record.packets};
    const auto last = std::ranges::find(bucket, flow, &Report::flow);
    if (last == bucket.end()) {
        const auto weight = [&](const Report& other) {
            return std::abs(record.time.until_ns - other.time.until_ns) > kLongestSilenceNs ? 0 : other.bytes;
        };
        Report& lightest = *std::ranges::min_element(bucket, {}, weight);
        lightest = weight(lightest) <= record.bytes ? report : lightest;
        return;
    }
    // Records with the same end are parts of one report, told apart by a field that is of no use here.
    const bool is_later = record.time.until_ns > last->time.until_ns + kSameEndNs;
    report.time.since_ns =
        std::clamp(is_later ? last->time.until_ns : last->time.since_ns, record.time.since_ns, record.time.until_ns);
    record.time = report.time;
    if (record.counts_are_totals) {
        report.bytes = std::max(report.bytes, last->bytes);
        report.packets = std::max(report.packets, last->packets);
        record.bytes = report.bytes - last->bytes;
        record.packets = report.packets - last->packets;
    }
    *last = report;
}

}  // namespace inquest::flows
