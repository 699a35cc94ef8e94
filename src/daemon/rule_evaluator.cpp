#include "daemon/rule_evaluator.h"

#include <fmt/core.h>

#include <algorithm>

#include "fleet/reports.h"
#include "people/limited_finding.h"

namespace inquest {

RuleEvaluator::RuleEvaluator(Store& store, std::vector<Rule> rules, const Config& config, Post post)
    : store_(store),
      rules_(std::move(rules)),
      post_(std::move(post)),
      thread_("looking for trouble", std::chrono::seconds(2), [this] {
          round_began_ns_ = monotonic_ns();
          const WorkingFor working(&workload_);
          look();
      }) {
    use(config);
}

void RuleEvaluator::check(const Config& config) const {
    if (sends_alerts(config)) {
        for (const auto& receiver : config.get<Receivers>()) {
            const ReceiverClient trial(receiver);
        }
    }
}

void RuleEvaluator::use(const Config& config) {
    check(config);
    const auto old = config_.exchange(std::make_shared<const Config>(config));
    if (old && sends_alerts(*old) == sends_alerts(config) &&
        old->fingerprint({"alert", "team"}) == config.fingerprint({"alert", "team"})) {
        return;
    }
    const auto earlier = sender_statuses();
    const std::lock_guard lock(senders_mutex_);
    senders_.clear();
    for (const auto& receiver :
         sends_alerts(config) ? std::span(config.get<Receivers>()) : std::span<const AlertConfig>()) {
        const auto same = std::ranges::find(earlier, receiver.name, &AlertSender::Status::receiver);
        const auto view = [this, where = conditions_of(receiver.match)](const Finding& finding) {
            return limited(finding, {store_, where}, *config_.load());
        };
        senders_.emplace_back(store_, receiver, config.get<Receivers>(), post_.leads,
                              same == earlier.end() ? AlertSender::Status{receiver.name} : *same,
                              receiver.match.fields.empty() ? Notifier::View() : view);
    }
}

void RuleEvaluator::take_reports(const std::string& host, const Frame& frame) {
    if (const auto records = records_of_reports(host, frame); !records.empty()) {
        store_.put(records);
        thread_.wake();
    }
}

void RuleEvaluator::tell(const Finding& finding, bool is_new) {
    if (is_new) {
        log_info(
            fmt::format("finding {} opened: {}, {}: {}", finding.id, finding.severity, finding.kind, finding.subject));
    }
    if (finding.ended_at) {
        log_info(fmt::format("finding {} closed", finding.id));
    }
    if (const auto config = config_.load(); !sends_alerts(*config)) {
        post_.report(frame_of_report(finding, wall_seconds()));
    }
    has_news_ = true;
}

void RuleEvaluator::look() {
    const std::lock_guard lock(watcher_mutex_);
    const auto config = config_.load();
    if (is_cancelled()) {
        return;
    }
    // Whoever leads meanwhile changes the store's findings and baselines.
    if (!config || !post_.leads()) {
        watcher_.reset();
        round_succeeded_ns_ = monotonic_ns();
        return;
    }
    if (!watcher_) {
        const auto announce = [this](const Finding& finding) {
            const auto current = config_.load();
            return sends_alerts(*current) ? alerts_due(current->get<Receivers>(), finding) : std::vector<Record>{};
        };
        watcher_.emplace(store_, rules_, wall_seconds(), announce,
                         [this](const Finding& finding, bool is_new) { tell(finding, is_new); });
    }
    const auto now = Instant::now();
    if (now.clock_was_stepped_since(std::exchange(looked_at_, now))) {
        watcher_->note_clock_step(now.wall());
    }
    Duties duties{.own_host = post_.host, .all_hosts = sends_alerts(*config), .agents = post_.host.empty()};
    for (const auto& status : sender_statuses()) {
        if (status.failing_since) {
            duties.failing_receivers.push_back({status.receiver, *status.failing_since, status.reason});
        }
    }
    watcher_->step(*config, duties, now.wall(), post_.reader().get());
    lag_ = watcher_->lag();
    round_succeeded_ns_ = monotonic_ns();
    if (std::exchange(has_news_, false)) {
        const std::lock_guard senders_lock(senders_mutex_);
        std::ranges::for_each(senders_, &AlertSender::wake);
    }
}

std::vector<AlertSender::Status> RuleEvaluator::sender_statuses() const {
    const std::lock_guard lock(senders_mutex_);
    std::vector<AlertSender::Status> statuses;
    std::ranges::transform(senders_, std::back_inserter(statuses), &AlertSender::status);
    return statuses;
}

// A round that hangs or fails reports no lag of its own, so the time since the last good one counts too.
void RuleEvaluator::write_metrics(MetricsWriter& out) const {
    constexpr Seconds kUsualPause = 3;
    out.family("rules_lag_seconds", "gauge", "How much settled history the rules have yet to judge.");
    if (post_.leads()) {
        const Seconds pause = (monotonic_ns() - round_succeeded_ns_) / kNsPerSecond;
        out.sample({}, static_cast<double>(lag_ + std::max<Seconds>(pause - kUsualPause, 0)));
    }
    const auto statuses = sender_statuses();
    out.family("alert_deliveries_total", "counter", "Requests to each receiver of alerts, by their result.");
    for (const auto& status : statuses) {
        out.sample({{"receiver", status.receiver}, {"result", "delivered"}}, static_cast<double>(status.delivered));
        out.sample({{"receiver", status.receiver}, {"result", "failed"}}, static_cast<double>(status.failed));
    }
    out.family("alerts_waiting", "gauge", "Alerts that have not reached a receiver yet.");
    for (const auto& status : statuses) {
        out.sample({{"receiver", status.receiver}}, static_cast<double>(status.waiting));
    }
}

bool RuleEvaluator::is_stuck() const {
    constexpr Seconds kLongestRound = 15 * kMinute;
    return monotonic_ns() - round_began_ns_ > kLongestRound * kNsPerSecond;
}

void RuleEvaluator::finish() {
    workload_.is_cancelled = true;
    try {
        const std::lock_guard lock(watcher_mutex_);
        if (watcher_ && post_.leads()) {
            watcher_->save(wall_seconds());
        }
    } catch (const std::exception& error) {
        log_warning(fmt::format("the latest baselines are lost: {}", error.what()));
    }
}

}  // namespace inquest
