#include "links/services/service_source.h"

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/log.h"
#include "base/periodic.h"
#include "base/text.h"
#include "links/model/datasets.h"
#include "links/services/meter.h"

namespace inquest {
namespace {

constexpr std::size_t kLongestStoredName = 200;

std::unique_ptr<Meter> make_meter(const ServiceConfig& service) {
    return service.metrics ? make_scrape_meter(service) : make_log_meter(service);
}

class ServiceSource : public ReloadableSource {
public:
    explicit ServiceSource(const ServiceConfig& service)
        : name_(service.name),
          source_(services::source(service.name)),
          meter_(make_meter(service)),
          log_("service " + service.name),
          covered_until_(wall_seconds()) {
        start(service);
    }

    ~ServiceSource() override { interrupt(); }

    Change prepare(const Config& config) override {
        const auto& network = config.get<Network>();
        const auto& service = *std::ranges::find(network.services, name_, &ServiceConfig::name);
        return [this, service, next = std::shared_ptr(make_meter(service))] {
            interrupt();
            if (!next->resume_from(*meter_)) {
                failure_ = "a reload changed where the service's counts are read";
            }
            meter_ = next;
            start(service);
        };
    }

    void retire() override { interrupt(); }

    void collect(Tick& tick) override {
        if (tick.last) {
            thread_.reset();
            poll(true);
        }
        backfill_.move_to(tick);
    }

private:
    void start(const ServiceConfig& service) {
        is_interrupted_ = false;
        const auto every_ns = service.metrics ? service.metrics->every_ns : kNsPerSecond;
        thread_.emplace(source_, std::chrono::nanoseconds(every_ns), [this] { poll(false); });
    }

    // A scrape that is cut short loses nothing, since the counters carry on.
    void interrupt() {
        is_interrupted_ = true;
        meter_->cancel();
        thread_.reset();
    }

    void poll(bool last) {
        std::string problem;
        bool answered = false;
        try {
            // One more wait for an endpoint that is down would only hold up the exit.
            problem = last && !failure_.empty() ? failure_ : meter_->poll(backfill_);
            answered = true;
        } catch (const std::exception& error) {
            if (is_interrupted_) {
                return;
            }
            problem = error.what();
        }
        // Most hosts do not run the service, so that it has never answered is no news.
        if (answered) {
            has_answered_ = true;
            log_.succeeded();
        } else if (has_answered_) {
            log_.failed(problem);
        } else if (problem != failure_) {
            log_debug(source_ + ": " + problem);
        }
        // The first answer ends a failure, but says nothing of the time before it.
        const auto earlier = std::exchange(failure_, answered ? "" : problem);
        problem = earlier.empty() || !answered ? problem : earlier;
        const Seconds until = wall_seconds() + (last || !problem.empty() ? 1 : 0);
        backfill_.cover(source_, {covered_until_, until}, problem);
        covered_until_ = std::max(covered_until_, until);
    }

    std::string name_;
    std::string source_;
    std::shared_ptr<Meter> meter_;
    TroubleLog log_;
    Backfill backfill_;
    Seconds covered_until_;
    bool has_answered_ = false;
    std::string failure_;
    std::atomic<bool> is_interrupted_ = false;
    std::optional<Periodic> thread_;
};

Check check_service(const ServiceConfig& service) {
    if (!service.has_telemetry()) {
        return {.detail = "it has neither 'metrics' nor 'log', so its bytes are named but not split"};
    }
    try {
        return make_meter(service)->check();
    } catch (const Error& error) {
        // Only a configuration that is wrong on every host is a failure.
        return {
            .status = error.is_bad_input() ? Check::Status::failed : Check::Status::limited,
            .detail = error.what(),
            .advice = error.advice().empty() ? "this matters only on a host where the service runs" : error.advice()};
    }
}

}  // namespace

std::string stored_name(std::string_view text) {
    return printable(trim(text).substr(0, kLongestStoredName));
}

std::unique_ptr<ReloadableSource> make_service_source(const ServiceConfig& service) {
    return std::make_unique<ServiceSource>(service);
}

Checks check_services(const Network& network) {
    Checks checks;
    for (const auto& service : network.services) {
        checks.emplace_back(check_service(service)).subject = "service " + service.name;
    }
    return checks;
}

}  // namespace inquest
