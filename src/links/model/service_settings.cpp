#include "base/units.h"
#include "links/model/readers.h"

namespace inquest {
namespace {

ServiceMetricsConfig read_service_metrics(const Section& metrics) {
    return {.endpoint = read_scrape_config(metrics, {"counter", "user_label", "site_label", "every"}),
            .counter = metrics.required_text("counter"),
            .user_label = metrics.required_text("user_label"),
            .site_label = metrics.text("site_label").value_or(""),
            .every_ns = metrics.duration_ns("every", kNsPerSecond / 10).value_or(kNsPerSecond)};
}

ServiceLogConfig read_service_log(const Section& section) {
    section.allow({"path", "user_field", "bytes_field", "site_field", "time_field", "start_field", "duration_field",
                   "duration_unit"});
    section.required_text("path");
    ServiceLogConfig log{.path = *section.path("path")};
    log.user_field = section.text("user_field").value_or(log.user_field);
    log.bytes_field = section.text("bytes_field").value_or(log.bytes_field);
    log.site_field = section.text("site_field").value_or("");
    log.time_field = section.text("time_field").value_or("");
    log.start_field = section.text("start_field").value_or("");
    log.duration_field = section.text("duration_field").value_or("");
    log.duration_unit_ns =
        *parse_duration_ns("1" + section.one_of("duration_unit", {"s", "ms", "us", "ns"}).value_or("s"));
    return log;
}

}  // namespace

void read_services(const Section& file, Network& network) {
    for (const auto& section : file.sections("service")) {
        section.allow({"name", "match", "metrics", "log", "direction", "relay"});
        ServiceConfig service{.name = unique_name(section, network.services)};
        service.match = section.match("match", {"uid", "user", "program", "job"});
        if (const auto metrics = section.section("metrics")) {
            service.metrics = read_service_metrics(*metrics);
        }
        if (const auto log = section.section("log")) {
            if (service.metrics) {
                throw section.error("log", "a service has 'metrics' or 'log': both would count its bytes twice");
            }
            service.log = read_service_log(*log);
        }
        service.is_relay = section.flag("relay");
        if (const auto direction = section.one_of("direction", {"sent", "received"})) {
            service.counts_sent = *direction == "sent";
        }
        network.services.push_back(std::move(service));
    }
}

}  // namespace inquest
