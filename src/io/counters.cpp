#include "io/counters.h"

#include <algorithm>
#include <array>
#include <bit>

#include <fmt/core.h>

#include "io/model/datasets.h"
#include "module/top_k.h"
#include "teams/tenants.h"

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
    explicit RequestCounters(bool is_of_nfs) : is_of_nfs_(is_of_nfs) {}

    const Dataset& dataset() const override { return is_of_nfs_ ? io::nfs_requests() : io::requests(); }

    std::vector<std::string> keys(const Config& config) const override {
        auto names = tenant_keys(config.get<Tenants>());
        if (!is_of_nfs_) {
            names.emplace_back(io::kProtocolField);
        }
        return names;
    }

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
            protocols_.try_emplace(std::string(is_of_nfs_ ? "" : rows.key(row, io::kProtocolField)), kSeriesOfALabel)
                .first->second.add(label_of(tenant_of(tenants, rows, row)), values[io::ops], values);
        }
    }

    void write(MetricsWriter& out) override {
        using Labels = MetricsWriter::Labels;
        std::vector<std::pair<Labels, const std::vector<std::uint64_t>*>> series;
        for (auto& [protocol, tenants] : protocols_) {
            for (const auto& [tenant, values] : tenants.settle()) {
                series.emplace_back(
                    is_of_nfs_ ? Labels{{"tenant", tenant}} : Labels{{"tenant", tenant}, {"protocol", protocol}},
                    &values);
            }
        }
        const auto family = [&](std::string_view name, std::string_view type, std::string_view help) {
            out.family(fmt::format("{}_{}", dataset().name, name), type,
                       fmt::format(fmt::runtime(help), is_of_nfs_ ? "NFS" : "block and libnfs"));
        };
        const auto with = [](Labels labels, std::string_view name, std::string_view value) {
            labels.emplace_back(name, value);
            return labels;
        };
        family("request_duration_seconds", "histogram",
               is_of_nfs_ ? "Latency of {} requests that went to a server." : "Latency of {} requests.");
        for (const auto& [labels, values] : series) {
            double below = 0;
            for (std::size_t bound = 0; bound <= kBounds; ++bound) {
                below += static_cast<double>((*values)[io::value_count + bound]);
                const auto le =
                    bound < kBounds ? fmt::format("{}", as_seconds(1ULL << (kFirstBoundPower + bound))) : "+Inf";
                out.sample(with(labels, "le", le), below, "_bucket");
            }
            out.sample(labels, as_seconds((*values)[io::total_ns]), "_sum");
            out.sample(labels, below, "_count");
        }
        const auto counter = [&](std::string_view name, std::string_view help, io::Value measure) {
            family(name, "counter", help);
            for (const auto& [labels, values] : series) {
                out.sample(labels, static_cast<double>((*values)[measure]));
            }
        };
        counter("bytes_total", "Bytes read and written over {}.", io::bytes);
        counter("errors_total", "{} requests that failed.", io::errors);
        counter("split_requests_total", "{} requests whose latency was split into parts.", io::split_ops);
        family("part_seconds_total", "counter", "Time that the split requests spent in each part.");
        for (const auto& [labels, values] : series) {
            for (const auto& [part, measure] : {std::pair("queue", io::queue_ns),
                                                {"network", io::network_ns},
                                                {"server", io::server_ns},
                                                {"device", io::device_ns}}) {
                if (!is_of_nfs_ || measure != io::device_ns) {
                    out.sample(with(labels, "part", part), as_seconds((*values)[measure]));
                }
            }
        }
    }

private:
    bool is_of_nfs_;
    std::map<std::string, TopK> protocols_;
};

}  // namespace

std::unique_ptr<DatasetCounters> make_nfs_counters() {
    return std::make_unique<RequestCounters>(true);
}

std::unique_ptr<DatasetCounters> make_io_counters() {
    return std::make_unique<RequestCounters>(false);
}

}  // namespace inquest
