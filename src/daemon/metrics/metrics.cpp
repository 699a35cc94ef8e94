#include "daemon/metrics/metrics.h"

#include <unistd.h>

#include <ctime>

#include "base/file.h"
#include "base/log.h"
#include "base/version.h"

namespace inquest {
namespace {

// Gauges that are costly to read are read less often, so that they take at most a tenth of the time.
constexpr std::int64_t kLeastGaugePeriodNs = 4 * kNsPerSecond;
constexpr std::int64_t kLongestGaugePeriodNs = kMinute * kNsPerSecond;
constexpr std::int64_t kGaugePeriodInReadings = 10;

// Prometheus gives a scrape 10 s.
constexpr std::chrono::seconds kLongestWaitForFirstGauges{8};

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

Metrics::Metrics(const Module& module, Read read, Sight sight, std::function<void(MetricsWriter&)> own)
    : kinds_(module.gauges),
      read_(std::move(read)),
      own_(std::move(own)),
      sight_(sight),
      counters_(module),
      thread_("reading the gauges", std::chrono::seconds(1), [this] { refresh_gauges(); }) {}

void Metrics::count(std::span<const Frame> frames, const Config& config) {
    for (const auto& frame : frames) {
        counters_.count("", frame, config, monotonic_ns());
    }
}

void Metrics::count(const std::string& host, const Frame& frame, const Config& config) {
    counters_.count(host, frame, config, monotonic_ns());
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

void Metrics::refresh_gauges() {
    const auto began_ns = monotonic_ns();
    if (began_ns < gauges_due_ns_) {
        return;
    }
    lower_thread_priority();
    const WorkingFor working(&workload_);
    const Seconds now = wall_seconds();
    MetricsWriter fresh;
    write_gauges(fresh, now);
    fresh.family("gauges_timestamp_seconds", "gauge", "When the gauges were read from the store.");
    fresh.sample({}, static_cast<double>(now));
    gauges_due_ns_ = began_ns + std::clamp(kGaugePeriodInReadings * (monotonic_ns() - began_ns), kLeastGaugePeriodNs,
                                           kLongestGaugePeriodNs);
    const std::lock_guard lock(gauges_mutex_);
    gauges_ = fresh.text();
    gauges_read_.notify_all();
}

std::string Metrics::text() {
    MetricsWriter out;
    write_process(out, started_);
    counters_.write(out, monotonic_ns());
    if (own_) {
        own_(out);
    }
    std::unique_lock lock(gauges_mutex_);
    gauges_read_.wait_for(lock, kLongestWaitForFirstGauges, [&] { return gauges_.has_value(); });
    return out.text() + gauges_.value_or("");
}

Route Metrics::route(Guard readers) {
    return {"GET", "/metrics", std::move(readers), [this](const Request& /*request*/) {
                return Response{.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = text()};
            }};
}

}  // namespace inquest
