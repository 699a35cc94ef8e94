#include "io/counters.h"

#include <algorithm>
#include <array>
#include <bit>

#include <fmt/core.h>

#include "io/model/tenants.h"
#include "io/query/protocols.h"
#include "module/top_k.h"

namespace inquest {
namespace {

// Bounds are powers of two of nanoseconds, 66 us to 17 s. The stored buckets end there too, so counts are exact.
constexpr int kFirstBoundPower = 16;
constexpr std::size_t kBounds = 19;

// A tenant's counters: the dataset's measures, then the requests under each bound, then those above all.
using TenantValues = std::array<std::uint64_t, io::value_count + kBounds + 1>;

std::size_t bound_above(unsigned bucket) {
    const int power = static_cast<int>(std::bit_width(Histogram::lower_ns(bucket)));
    return std::min<std::size_t>(std::max(power - kFirstBoundPower, 0), kBounds);
}

double as_seconds(std::uint64_t ns) {
    return static_cast<double>(ns) / kNsPerSecond;
}

class RequestCounters : public DatasetCounters {
public:
    const Dataset& dataset() const override { return io::requests(); }

    std::vector<std::string> keys(const Config& config) const override { return tenant_keys(config.get<Tenants>()); }

    void count(const Rows& rows, const Config& config) override {
        // Rules that were reloaded while these rows waited may read keys that they lack.
        const Tenants none;
        const auto& tenants = rows.keys() == keys(config) ? config.get<Tenants>() : none;
        for (std::size_t row = 0; row < rows.size(); ++row) {
            TenantValues values{};
            std::copy_n(rows.values(row).begin(), io::value_count, values.begin());
            for (const auto& bucket : rows.histogram(row).buckets()) {
                values[io::value_count + bound_above(bucket.index)] += bucket.count;
            }
            tenants_.add(label_of(tenant_of(tenants, rows, row)), values[io::ops], values);
        }
    }

    void write(MetricsWriter& out) override {
        const auto& tenants = tenants_.settle();
        out.family("nfs_request_duration_seconds", "histogram", "Latency of NFS requests that went to a server.");
        for (const auto& [tenant, values] : tenants) {
            double below = 0;
            for (std::size_t bound = 0; bound <= kBounds; ++bound) {
                below += static_cast<double>(values[io::value_count + bound]);
                const auto le =
                    bound < kBounds ? fmt::format("{}", as_seconds(1ULL << (kFirstBoundPower + bound))) : "+Inf";
                out.sample({{"tenant", tenant}, {"le", le}}, below, "_bucket");
            }
            out.sample({{"tenant", tenant}}, as_seconds(values[io::total_ns]), "_sum");
            out.sample({{"tenant", tenant}}, below, "_count");
        }
        const auto counter = [&](std::string_view name, std::string_view help, io::Value measure) {
            out.family(name, "counter", help);
            for (const auto& [tenant, values] : tenants) {
                out.sample({{"tenant", tenant}}, static_cast<double>(values[measure]));
            }
        };
        counter("nfs_bytes_total", "Bytes read and written over NFS.", io::bytes);
        counter("nfs_errors_total", "NFS requests that failed.", io::errors);
        counter("nfs_split_requests_total", "NFS requests whose latency was split into parts.", io::split_ops);
        out.family("nfs_part_seconds_total", "counter", "Time that the split requests spent in each part.");
        for (const auto& [tenant, values] : tenants) {
            out.sample({{"tenant", tenant}, {"part", "queue"}}, as_seconds(values[io::queue_ns]));
            out.sample({{"tenant", tenant}, {"part", "network"}}, as_seconds(values[io::network_ns]));
            out.sample({{"tenant", tenant}, {"part", "server"}}, as_seconds(values[io::server_ns]));
        }
    }

private:
    TopK tenants_{kSeriesOfALabel};
};

}  // namespace

std::unique_ptr<DatasetCounters> make_request_counters() {
    return std::make_unique<RequestCounters>();
}

}  // namespace inquest
