#include "alerting/notify/notifier.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/bytes.h"
#include "base/log.h"

namespace inquest {
namespace {

constexpr std::uint64_t kNotificationFormat = 1;

// A record's revision says how far its alert has come.
enum Stage : std::uint64_t { due = 1, fired = 2, resolved = 3 };

// Alertmanager forgets its alerts when it restarts.
constexpr Seconds kRepeatEvery = 30;
constexpr Seconds kLongestPause = 15;
constexpr Seconds kLongestAskedPause = kHour;
constexpr Seconds kRefusedWaits = 5 * kMinute;
constexpr Seconds kRefusedOfferedFor = kDay;  // After its finding has ended.

std::string notification_collection(const std::string& receiver) {
    return "alerts:" + receiver;
}

Record notification_record(const AlertConfig& receiver, const Finding& first, Stage stage, Seconds fired_at) {
    std::string body;
    if (stage != resolved) {
        put_number(body, kNotificationFormat);
        put_number(body, fired_at);
        put_text(body, to_record(first).body);
    }
    return {notification_collection(receiver.name), first.id,
            stage == resolved ? TimeRange{fired_at, fired_at + 1} : kAllTime, stage, body};
}

bool is_within(const std::map<std::string, Seconds>& times, const std::string& id, Seconds span, Seconds now) {
    const auto found = times.find(id);
    return found != times.end() && TimeRange{found->second, found->second + span}.contains(now);
}

}  // namespace

struct Notifier::Notification {
    Alert alert;
    bool has_fired = false;
    Seconds fired_at = 0;
};

std::vector<Record> alerts_due(const std::vector<AlertConfig>& receivers, const Finding& finding) {
    auto first = finding;
    first.sources.clear();
    std::vector<Record> records;
    for (const auto& receiver : receivers) {
        if ((finding.severity == kPage || !receiver.pages_only) && finding.only("receiver") != receiver.name) {
            records.push_back(notification_record(receiver, first, due, 0));
        }
    }
    return records;
}

std::vector<Notifier::Notification> Notifier::read_notifications() const {
    std::vector<Notification> notifications;
    TimeRange ends{kAllTime.until, kAllTime.until};
    for (const auto& record : store_.records(notification_collection(receiver_.name), kStillOpen)) {
        try {
            ByteReader in(record.body);
            const bool is_known = in.number() == kNotificationFormat;
            const auto fired_at = static_cast<Seconds>(in.number());
            if (const auto first = is_known ? parse_finding(in.text()) : std::nullopt) {
                notifications.push_back({{*first, *first}, record.revision >= fired, fired_at});
                ends.since = std::min(ends.since, first->detected_at);
            }
        } catch (const Error& error) {
            log_debug(fmt::format("alert {}: {}", record.id, error.what()));
        }
    }
    std::map<std::string, Finding> latest;
    for (auto& finding : notifications.empty() ? std::vector<Finding>{} : read_findings(store_, ends)) {
        latest[finding.id] = finding;
    }
    for (auto& notification : notifications) {
        if (const auto found = latest.find(notification.alert.first.id); found != latest.end()) {
            notification.alert.latest = found->second;
        }
    }
    // After an outage, paging alerts come before notices.
    std::ranges::stable_sort(notifications, {}, [](const Notification& notification) {
        return std::pair(notification.alert.first.severity != kPage, notification.alert.first.detected_at);
    });
    return notifications;
}

// False if the receiver will not have this one alert, which must not hold up the others.
bool Notifier::send(const Alert& alert, Seconds now) {
    const auto answer = post_(alert, now);
    if (answer.status == 400 || answer.status == 413 || answer.status == 422) {
        if (!refused_at_.contains(alert.first.id)) {
            log_warning(fmt::format("{} refuses the alert {} with {}; it will be offered again", receiver_.name,
                                    alert.first.id, answer.describe()));
        }
        refused_at_[alert.first.id] = now;
        refusal_ = fmt::format("it refuses the alert {} with {}", alert.first.id, answer.describe());
        return false;
    }
    if (!answer.ok()) {
        // `now` is rounded down, and the answer took a while.
        asked_pause_ =
            answer.retry_after_seconds > 0 ? std::min(answer.retry_after_seconds + 1, kLongestAskedPause) : 0;
        throw Error("the answer was " + answer.describe());
    }
    refused_at_.erase(alert.first.id);
    sent_at_[alert.first.id] = now;
    return true;
}

std::optional<bool> Notifier::has_cluster_told(const Finding& finding) const {
    for (const auto& name : others_) {
        const auto records = store_.records(notification_collection(name), {finding.started_at - kDay, kAllTime.until});
        const auto record = std::ranges::find(records, finding.id, &Record::id);
        if (record != records.end() && record->revision >= fired) {
            if (const auto is_member = is_in_cluster_(name); is_member != false) {
                return is_member;
            }
        }
    }
    return false;
}

// False if there is nothing to send. A finding may name its cause, and history its team, only a while after it opened.
bool Notifier::limit(Notification& notification, Seconds now) {
    constexpr Seconds kViewedEvery = 15;
    constexpr Seconds kHistoryComesWithin = 2 * kMinute;
    auto& [first, latest, is_resolved] = notification.alert;
    Viewed& viewed = viewed_[first.id];
    if (viewed.revision != latest.revision || !TimeRange{viewed.at, viewed.at + kViewedEvery}.contains(now)) {
        viewed = {latest.revision, now, view_(latest)};
    }
    if (!viewed.finding && !notification.has_fired) {
        if (latest.ended_at && *latest.ended_at < now - kHistoryComesWithin) {
            const auto record = notification_record(receiver_, first, resolved, now);
            store_.put({&record, 1});
        }
        return false;
    }
    // Once it has fired, its record has the limited finding.
    first = notification.has_fired ? first : viewed.finding.value_or(first);
    auto own = viewed.finding.value_or(first);
    own.ended_at = latest.ended_at;
    latest = std::move(own);
    return true;
}

void Notifier::run(Notification& notification, Seconds now) {
    auto& alert = notification.alert;
    const auto& id = alert.first.id;
    const auto note = [&](Stage stage) {
        const auto record = notification_record(receiver_, alert.first, stage, notification.fired_at);
        store_.put({&record, 1});
    };
    if (refused_at_.contains(id) && alert.latest.ended_at.value_or(now) < now - kRefusedOfferedFor) {
        log_warning(fmt::format("{} never took the alert {}, whose finding has ended", receiver_.name, id));
        notification.fired_at = now;
        note(resolved);
        refused_at_.erase(id);
        return;
    }
    if (is_within(refused_at_, id, kRefusedWaits, now)) {
        return;
    }
    // A member that was away must not page again for what its cluster has dealt with.
    if (!notification.has_fired && alert.latest.ended_at) {
        const auto is_told = has_cluster_told(alert.first);
        if (is_told == true) {
            notification.fired_at = now;
            note(resolved);
            --waiting_;
        }
        if (is_told != false) {
            return;
        }
    }
    if (!notification.has_fired) {
        // If only the record failed last time, the receiver has it already.
        if (!sent_at_.contains(id) && !send(alert, now)) {
            return;
        }
        notification.fired_at = now;
        note(fired);
        --waiting_;
    }
    // Alertmanager tells nobody of an alert that ends within its group_wait.
    const bool is_alertmanager = receiver_.kind == AlertConfig::Kind::alertmanager;
    const bool is_held =
        is_alertmanager && TimeRange{notification.fired_at, notification.fired_at + receiver_.hold}.contains(now);
    alert.is_resolved = alert.latest.ended_at && !is_held;
    if (alert.is_resolved) {
        if (send(alert, now)) {
            note(resolved);
            sent_at_.erase(id);
        }
    } else if (is_alertmanager && !is_within(sent_at_, id, kRepeatEvery, now)) {
        send(alert, now);
    }
}

void Notifier::deliver(Seconds now) {
    if (is_pausing(now)) {
        return;
    }
    try {
        auto notifications = read_notifications();
        if (view_) {
            std::vector<Notification> concerning;
            for (auto& notification : notifications) {
                if (limit(notification, now)) {
                    concerning.push_back(std::move(notification));
                }
            }
            notifications = std::move(concerning);
            std::erase_if(viewed_, [&](const auto& each) { return std::abs(now - each.second.at) > kMinute; });
        }
        waiting_ = std::ranges::count(notifications, false, &Notification::has_fired);
        for (auto& notification : notifications) {
            run(notification, now);
        }
        std::erase_if(refused_at_, [&](const auto& each) { return each.second + 2 * kRefusedWaits < now; });
        refusal_ = refused_at_.empty() ? "" : refusal_;
        pause_ = 0;
    } catch (const std::exception&) {
        failed_at_ = now;
        pause_ = std::max(std::clamp<Seconds>(2 * pause_, 1, kLongestPause), std::exchange(asked_pause_, 0));
        throw;
    }
}

}  // namespace inquest
