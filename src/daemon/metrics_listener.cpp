#include "daemon/metrics_listener.h"

#include "base/log.h"

namespace inquest {
namespace {

Sight sight_of_agent(const Config& config) {
    return config.get<HubConfig>().urls.empty() ? Sight::everything : Sight::own_host;
}

}  // namespace

MetricsListener::MetricsListener(const Module& module, const std::string& listen, const Config& config,
                                 const History& history, std::function<void(MetricsWriter&)> own)
    : config_(std::make_shared<const Config>(config)),
      metrics_(
          module, [this, &history](const auto& look) { look(history, *config_.load()); }, sight_of_agent(config),
          std::move(own)),
      listener_(config.get<HubConfig>(), listen, Access::Serves::readers) {
    listener_.start({metrics_.route(listener_.readers())});
    log_info("serving " + listener_.url() + "/metrics");
}

void MetricsListener::use(const Config& next, std::shared_ptr<const Access> access) {
    config_ = std::make_shared<const Config>(next);
    metrics_.set_sight(sight_of_agent(next));
    listener_.use(std::move(access));
}

}  // namespace inquest
