#include "base/units.h"
#include "core/config_reader/names.h"

namespace inquest {
namespace {

ServiceMetricsConfig read_service_metrics(const Section& metrics) {
    return {.page = read_page(metrics, {"counter", "user_label", "site_label", "every"}),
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

void check_login(const Section& section) {
    if (section.has("user") != section.has("password_file")) {
        throw section.error(section.has("user") ? "user" : "password_file", "'user' and 'password_file' go together");
    }
    if (section.has("user") && section.has("token_file")) {
        throw section.error("token_file", "'token_file' has no meaning beside 'password_file'", "remove one of them");
    }
}

PageConfig read_page(const Section& metrics, std::vector<std::string> own_keys) {
    own_keys.insert(own_keys.begin(),
                    {"url", "token_file", "user", "password_file", "ca_file", "allow_plaintext", "labels"});
    metrics.allow(own_keys);
    check_login(metrics);
    PageConfig page{.url = metrics.required_text("url"),
                    .token_file = metrics.path("token_file").value_or(""),
                    .user = metrics.text("user").value_or(""),
                    .password_file = metrics.path("password_file").value_or(""),
                    .ca_file = metrics.path("ca_file").value_or(""),
                    .allow_plaintext = metrics.flag("allow_plaintext").value_or(false)};
    if (const auto url = lowercase(page.url); !url.starts_with("http://") && !url.starts_with("https://")) {
        throw metrics.error("url", "'url' must begin with http:// or https://");
    }
    if (const auto labels = metrics.section("labels"); labels && !labels->keys().empty()) {
        page.labels = metrics.match("labels", labels->keys());
    }
    return page;
}

void read_services(const Section& file, Config& config) {
    for (const auto& section : file.sections("service")) {
        section.allow({"name", "match", "metrics", "log"});
        ServiceConfig service{.name = unique_name(section, config.services)};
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
        config.services.push_back(std::move(service));
    }
}

}  // namespace inquest
