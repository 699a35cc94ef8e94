#pragma once

#include <atomic>
#include <list>

#include "alerting/notify/sender.h"
#include "alerting/watcher.h"
#include "base/instant.h"
#include "daemon/config/hub_config.h"

namespace inquest {

// Runs the watcher and the senders of alerts for an agent or a hub.
class RuleEvaluator {
public:
    struct Post {
        // An agent's host, and its way to a hub. Both are empty for a hub.
        std::string host;
        std::function<void(Frame)> report;

        // Of several hubs on one store, only one at a time.
        std::function<bool()> leads = [] { return true; };
    };

    RuleEvaluator(Store& store, std::vector<Rule> rules, const Config& config, Post post);

    // Throws if `use` would refuse the configuration.
    void check(const Config& config) const;
    void use(const Config& config);

    // For a hub: keeps the findings in an agent's frame, or throws.
    void take_reports(const std::string& host, const Frame& frame);

    // Stores the baselines, and looks no more.
    void finish();

private:
    bool sends_alerts(const Config& config) const { return post_.host.empty() || config.get<HubConfig>().urls.empty(); }
    void look();
    void tell(const Finding& finding, bool is_new);

    Store& store_;
    std::vector<Rule> rules_;
    Post post_;
    std::mutex senders_mutex_;
    std::list<AlertSender> senders_;
    std::atomic<std::shared_ptr<const Config>> config_;
    std::mutex watcher_mutex_;
    std::optional<Watcher> watcher_;
    Instant looked_at_ = Instant::now();
    bool has_news_ = false;
    bool is_finished_ = false;
    Periodic thread_;
};

}  // namespace inquest
