#include "daemon/metrics/metrics.h"

#include <unistd.h>

#include <ctime>

#include "base/file.h"
#include "base/log.h"
#include "base/version.h"

namespace inquest {
namespace {

// However many scrape, the store is asked no more often than this.
constexpr Seconds kGaugesLast = 5;

void write_process(MetricsWriter& out, Seconds started) {
    out.family("build_info", "gauge", "The release.");
    out.sample({{"version", version()}}, 1);
    out.family("process_start_time_seconds", "gauge", "When this process started.");
    out.sample({}, static_cast<double>(started));
    out.family("process_cpu_seconds_total", "counter", "CPU time of this process, without that of its probes.");
    out.sample({}, static_cast<double>(std::clock()) / CLOCKS_PER_SEC);

    const auto statm = try_read_file("/proc/self/statm").value_or("");
    const auto fields = split(statm, ' ');
    if (const auto pages = fields.size() > 1 ? parse_number<long>(fields[1]) : std::nullopt) {
        out.family("process_resident_memory_bytes", "gauge", "Memory of this process, without its kernel maps.");
        out.sample({}, static_cast<double>(*pages * ::sysconf(_SC_PAGESIZE)));
    }
}

}  // namespace

void Metrics::count(std::span<const Frame> frames, const Config& config) {
    for (const auto& frame : frames) {
        counters_.count("", frame, config);
    }
}

void Metrics::count(const std::string& host, const Frame& frame, const Config& config) {
    counters_.count(host, frame, config);
}

void Metrics::write_gauges(MetricsWriter& out, Seconds now) const {
    std::map<std::string_view, bool> succeeded;
    for (const auto& kind : kinds_) {
        if (kind.needs_all_hosts && sight_ != Sight::everything) {
            continue;
        }
        try {
            read_([&](const History& history, const Config& config) { kind.write(out, history, config, now); });
            succeeded[kind.name] = true;
        } catch (const std::exception& error) {
            log_debug(error.what());
            succeeded[kind.name] = false;
        }
    }
    out.family("query_success", "gauge", "Whether the query behind some of the gauges was answered.");
    for (const auto& [query, success] : succeeded) {
        out.sample({{"query", query}}, success ? 1 : 0);
    }
}

std::string Metrics::text(Seconds now) {
    MetricsWriter out;
    write_process(out, started_);
    counters_.write(out);

    const std::lock_guard lock(gauges_mutex_);
    if (!TimeRange{gauges_at_, gauges_at_ + kGaugesLast}.contains(now)) {
        MetricsWriter fresh;
        write_gauges(fresh, now);
        gauges_ = fresh.text();
        gauges_at_ = now;
    }
    return out.text() + gauges_;
}

Route Metrics::route(Guard readers) {
    return {"GET", "/metrics", std::move(readers), [this](const Request& /*request*/) {
                return Response{.content_type = "text/plain; version=0.0.4; charset=utf-8",
                                .body = text(wall_seconds())};
            }};
}

}  // namespace inquest
