#pragma once

#include <functional>
#include <optional>

#include "alerting/notify/payload.h"
#include "alerting/notify/settings.h"
#include "http/client.h"

namespace inquest {

// The records that make a new finding due to each receiver that wants it. Storing them twice changes nothing.
std::vector<Record> alerts_due(const std::vector<AlertConfig>& receivers, const Finding& finding);

// Delivers one receiver's alerts. How far each has come is in the store, so neither a restart nor another hub
// loses one, and only a crash between an answer and its record repeats one.
class Notifier {
public:
    // Throws if there is no answer.
    using Post = std::function<Fetched(const Alert& alert, Seconds now)>;

    // Whether a receiver of this name is a member of this one's cluster. Nothing while that cannot be told yet.
    using IsInCluster = std::function<std::optional<bool>(const std::string& name)>;

    // What a receiver with a `match` may be told of a finding. Nothing if it does not concern them.
    using View = std::function<std::optional<Finding>(const Finding& finding)>;

    // `others` are the names of the other Alertmanagers.
    Notifier(Store& store, AlertConfig receiver, Post post, std::vector<std::string> others = {},
             IsInCluster is_in_cluster = {}, View view = {})
        : store_(store),
          receiver_(std::move(receiver)),
          post_(std::move(post)),
          others_(std::move(others)),
          is_in_cluster_(std::move(is_in_cluster)),
          view_(std::move(view)) {}

    // Sends what is due. Throws if the receiver fails, and leaves it alone for some seconds.
    void deliver(Seconds now);

    // Whether the last failure still stands.
    bool is_pausing(Seconds now) const { return TimeRange{failed_at_, failed_at_ + pause_}.contains(now); }

    // Alerts that have yet to fire, and why the receiver refuses one, as of the last call of `deliver`.
    std::size_t waiting() const { return waiting_; }
    const std::string& refusal() const { return refusal_; }

private:
    struct Notification;

    struct Viewed {
        std::uint64_t revision = 0;
        Seconds at = 0;
        std::optional<Finding> finding;
    };

    std::vector<Notification> read_notifications() const;
    bool limit(Notification& notification, Seconds now);
    void run(Notification& notification, Seconds now);
    std::optional<bool> has_cluster_told(const Finding& finding) const;
    bool send(const Alert& alert, Seconds now);

    Store& store_;
    AlertConfig receiver_;
    Post post_;
    std::vector<std::string> others_;
    IsInCluster is_in_cluster_;
    View view_;
    std::map<std::string, Viewed> viewed_;  // By finding.
    std::size_t waiting_ = 0;
    std::string refusal_;
    Seconds asked_pause_ = 0;
    std::map<std::string, Seconds> sent_at_;  // By finding.
    std::map<std::string, Seconds> refused_at_;
    Seconds failed_at_ = 0;
    Seconds pause_ = 0;
};

}  // namespace inquest
