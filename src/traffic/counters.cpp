#include "traffic/counters.h"

#include <array>

#include "module/top_k.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

void write_directions(MetricsWriter& out, TopK& top, std::string_view label) {
    for (const auto& [name, values] : top.settle()) {
        out.sample({{label, name}, {"direction", "sent"}}, static_cast<double>(values[0]));
        out.sample({{label, name}, {"direction", "received"}}, static_cast<double>(values[1]));
    }
}

class TrafficCounters : public DatasetCounters {
public:
    const Dataset& dataset() const override { return traffic::dataset(); }

    std::vector<std::string> keys(const Config& /*config*/) const override { return {"user", "site"}; }

    void count(const Rows& rows, const Config& /*config*/) override {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            const std::array bytes{rows.value(row, traffic::sent_bytes), rows.value(row, traffic::received_bytes)};
            const auto site = rows.key(row, 1);
            sites_.add(label_of(site), bytes[0] + bytes[1], bytes);
            if (!traffic::stays_on_host(site)) {
                users_.add(label_of(rows.key(row, 0)), bytes[0] + bytes[1], bytes);
            }
        }
    }

    void write(MetricsWriter& out) override {
        out.family("user_bytes_total", "counter", "IP bytes of the heaviest users that left or reached a host.");
        write_directions(out, users_, "user");
        out.family("site_bytes_total", "counter", "IP bytes by the remote site.");
        write_directions(out, sites_, "site");
    }

private:
    TopK users_{kSeriesOfALabel};
    TopK sites_{kSeriesOfALabel};
};

}  // namespace

std::unique_ptr<DatasetCounters> make_traffic_counters() {
    return std::make_unique<TrafficCounters>();
}

}  // namespace inquest
