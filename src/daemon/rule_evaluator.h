#pragma once

#include <atomic>
#include <list>

#include "alerting/notify/sender.h"
#include "alerting/watcher.h"
#include "base/instant.h"
#include "base/workload.h"
#include "daemon/config/hub_config.h"
#include "format/prometheus/writer.h"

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

        // For one round, if the store has a reader that asks only once for what several scans need.
        std::function<std::shared_ptr<const History>()> reader = [] { return nullptr; };
    };

    RuleEvaluator(Store& store, std::vector<Rule> rules, const Config& config, Post post);
    ~RuleEvaluator() { workload_.is_cancelled = true; }

    // Throws if `use` would refuse the configuration.
    void check(const Config& config) const;
    void use(const Config& config);

    // For a hub: keeps the findings in an agent's frame, or throws.
    void take_reports(const std::string& host, const Frame& frame);

    // The rules' lag, and how each receiver fares.
    void write_metrics(MetricsWriter& out) const;

    // Whether a round has gone on for so long that only a restart can help.
    bool is_stuck() const;

    // Ends the round in progress, which a slow store may drag out for minutes. Stores the baselines, and looks no more.
    void finish();

private:
    bool sends_alerts(const Config& config) const { return post_.host.empty() || config.get<HubConfig>().urls.empty(); }
    void look();
    std::vector<AlertSender::Status> sender_statuses() const;
    void tell(const Finding& finding, bool is_new);

    Store& store_;
    std::vector<Rule> rules_;
    Post post_;
    std::atomic<std::shared_ptr<const Config>> config_;
    mutable std::mutex senders_mutex_;
    std::list<AlertSender> senders_;
    std::mutex watcher_mutex_;
    std::optional<Watcher> watcher_;
    Instant looked_at_ = Instant::now();
    std::atomic<Seconds> lag_ = 0;
    std::atomic<std::int64_t> round_began_ns_ = monotonic_ns();
    std::atomic<std::int64_t> round_succeeded_ns_ = monotonic_ns();
    bool has_news_ = false;
    Workload workload_{.gives_way = false};
    Periodic thread_;
};

}  // namespace inquest
