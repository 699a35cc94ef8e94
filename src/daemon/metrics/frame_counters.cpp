#include "daemon/metrics/frame_counters.h"

#include <algorithm>
#include <array>
#include <bit>

#include <fmt/core.h>

#include "core/health_data.h"
#include "io/nfs/datasets.h"
#include "io/model/tenants.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

// Bounds are powers of two of nanoseconds, 66 us to 17 s. The stored buckets end there too, so counts are exact.
constexpr int kFirstBoundPower = 16;
constexpr std::size_t kBounds = 19;

// A tenant's counters: the dataset's measures, then the requests under each bound, then those above all.
using TenantValues = std::array<std::uint64_t, nfs::value_count + kBounds + 1>;

std::size_t bound_above(unsigned bucket) {
    const int power = static_cast<int>(std::bit_width(Histogram::lower_ns(bucket)));
    return std::min<std::size_t>(std::max(power - kFirstBoundPower, 0), kBounds);
}

double as_seconds(std::uint64_t ns) {
    return static_cast<double>(ns) / kNsPerSecond;
}

// To Prometheus an empty label is no label.
std::string_view label_of(std::string_view name) {
    return name.empty() ? "(unknown)" : name;
}

Rows summed_by(const Rows& rows, std::vector<std::string> keys) {
    Rows sums(rows.dataset(), std::move(keys));
    sums.merge(rows);
    return sums;
}

void write_directions(MetricsWriter& out, Leaders& leaders, std::string_view label) {
    for (const auto& [name, values] : leaders.settle()) {
        out.sample({{label, name}, {"direction", "sent"}}, static_cast<double>(values[0]));
        out.sample({{label, name}, {"direction", "received"}}, static_cast<double>(values[1]));
    }
}

}  // namespace

void FrameCounters::count(const std::string& host, const Frame& frame, const std::vector<TenantConfig>& tenants) {
    std::vector<Rows> sums;
    if (const auto* rows = frame.find(traffic::dataset())) {
        sums.push_back(summed_by(*rows, {"user", "site"}));
    }
    if (const auto* rows = frame.find(nfs::dataset())) {
        sums.push_back(summed_by(*rows, tenant_keys(tenants)));
    }
    const std::lock_guard lock(mutex_);
    for (const auto& rows : waiting_room_.pass(host, frame, sums)) {
        if (&rows.dataset() == &traffic::dataset()) {
            count_traffic(rows);
        } else if (rows.keys() == tenant_keys(tenants)) {
            count_requests(rows, tenants);
        } else {
            // The rules were reloaded while these rows waited, and read keys that they lack.
            count_requests(rows, {});
        }
    }
    const auto* lost = frame.find(losses::dataset());
    for (std::size_t row = 0; lost != nullptr && row < lost->size(); ++row) {
        losses_.add(fmt::format("{}\n{}", lost->key(row, "source"), lost->key(row, "what")), lost->value(row, 0),
                    lost->values(row));
    }
    for (const auto& stretch : frame.coverage) {
        const auto length = static_cast<std::uint64_t>(stretch.range.length());
        std::array<std::uint64_t, 2> seconds{};
        seconds[stretch.problem.empty() ? 0 : 1] = length;
        sources_.add(stretch.source, length, seconds);
    }
    ++frames_;
    newest_ = std::max(newest_, frame.start + frame.span);
}

void FrameCounters::count_traffic(const Rows& rows) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const std::array bytes{rows.value(row, traffic::sent_bytes), rows.value(row, traffic::received_bytes)};
        const auto site = rows.key(row, 1);
        sites_.add(label_of(site), bytes[0] + bytes[1], bytes);
        if (!traffic::stays_on_host(site)) {
            users_.add(label_of(rows.key(row, 0)), bytes[0] + bytes[1], bytes);
        }
    }
}

void FrameCounters::count_requests(const Rows& rows, const std::vector<TenantConfig>& tenants) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
        TenantValues values{};
        std::copy_n(rows.values(row).begin(), nfs::value_count, values.begin());
        for (const auto& bucket : rows.histogram(row).buckets()) {
            values[nfs::value_count + bound_above(bucket.index)] += bucket.count;
        }
        tenants_.add(label_of(tenant_of(tenants, rows, row)), values[nfs::ops], values);
    }
}

void FrameCounters::write_requests(MetricsWriter& out) {
    const auto& tenants = tenants_.settle();
    out.family("nfs_request_duration_seconds", "histogram", "Latency of NFS requests that went to a server.");
    for (const auto& [tenant, values] : tenants) {
        double below = 0;
        for (std::size_t bound = 0; bound <= kBounds; ++bound) {
            below += static_cast<double>(values[nfs::value_count + bound]);
            const auto le =
                bound < kBounds ? fmt::format("{}", as_seconds(1ULL << (kFirstBoundPower + bound))) : "+Inf";
            out.sample({{"tenant", tenant}, {"le", le}}, below, "_bucket");
        }
        out.sample({{"tenant", tenant}}, as_seconds(values[nfs::total_ns]), "_sum");
        out.sample({{"tenant", tenant}}, below, "_count");
    }
    const auto counter = [&](std::string_view name, std::string_view help, nfs::Value measure) {
        out.family(name, "counter", help);
        for (const auto& [tenant, values] : tenants) {
            out.sample({{"tenant", tenant}}, static_cast<double>(values[measure]));
        }
    };
    counter("nfs_bytes_total", "Bytes read and written over NFS.", nfs::bytes);
    counter("nfs_errors_total", "NFS requests that failed.", nfs::errors);
    counter("nfs_split_requests_total", "NFS requests whose latency was split into parts.", nfs::split_ops);
    out.family("nfs_part_seconds_total", "counter", "Time that the split requests spent in each part.");
    for (const auto& [tenant, values] : tenants) {
        out.sample({{"tenant", tenant}, {"part", "queue"}}, as_seconds(values[nfs::queue_ns]));
        out.sample({{"tenant", tenant}, {"part", "network"}}, as_seconds(values[nfs::network_ns]));
        out.sample({{"tenant", tenant}, {"part", "server"}}, as_seconds(values[nfs::server_ns]));
    }
}

void FrameCounters::write(MetricsWriter& out) {
    const std::lock_guard lock(mutex_);
    out.family("user_bytes_total", "counter", "IP bytes of the heaviest users that left or reached a host.");
    write_directions(out, users_, "user");
    out.family("site_bytes_total", "counter", "IP bytes by the remote site.");
    write_directions(out, sites_, "site");
    write_requests(out);

    out.family("losses_total", "counter", "What a source could not do in full.");
    for (const auto& [key, values] : losses_.settle()) {
        const auto parts = split(key, '\n');
        out.sample({{"source", parts.front()}, {"what", parts.back()}}, static_cast<double>(values[0]));
    }
    out.family("source_seconds_total", "counter", "Seconds that a source watched, or reported as missed.");
    for (const auto& [source, values] : sources_.settle()) {
        out.sample({{"source", source}, {"state", "watched"}}, static_cast<double>(values[0]));
        out.sample({{"source", source}, {"state", "missed"}}, static_cast<double>(values[1]));
    }
    out.family("frames_total", "counter", "Intervals that this process counted or was sent.");
    out.sample({}, static_cast<double>(frames_));
    out.family("newest_frame_timestamp_seconds", "gauge", "The end of the newest interval.");
    if (frames_ > 0) {
        out.sample({}, static_cast<double>(newest_));
    }
}

}  // namespace inquest
