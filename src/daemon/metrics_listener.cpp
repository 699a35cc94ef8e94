#include "daemon/metrics_listener.h"

#include "base/log.h"
#include "core/query_kind.h"

namespace inquest {
namespace {

Sight sight_of_agent(const Config& config) {
    return config.hub.urls.empty() ? Sight::everything : Sight::own_host;
}

}  // namespace

MetricsListener::MetricsListener(const std::string& listen, const Config& config, const History& history)
    : config_(std::make_shared<const Config>(config)),
      metrics_([this, &history](const Query& query) { return answer(query, history, *config_.load()); },
               sight_of_agent(config)),
      listener_(config.hub, listen, Access::Serves::readers) {
    listener_.start({metrics_.route(listener_.readers())});
    log_info("serving " + listener_.url() + "/metrics");
}

void MetricsListener::use(const Config& next, std::shared_ptr<const Access> access) {
    config_ = std::make_shared<const Config>(next);
    metrics_.set_sight(sight_of_agent(next));
    listener_.use(std::move(access));
}

}  // namespace inquest
