#pragma once

#include <functional>

#include "alerting/notify/payload.h"
#include "alerting/notify/settings.h"

namespace inquest {

// The records that make a new finding due to each receiver that wants it. Storing them twice changes nothing.
std::vector<Record> alerts_due(const std::vector<AlertConfig>& receivers, const Finding& finding);

// Delivers one receiver's alerts. How far each has come is in the store, so neither a restart nor another hub
// loses one, and only a crash between an answer and its record repeats one.
class Notifier {
public:
    // Returns the HTTP status, or throws.
    using Post = std::function<int(const std::string& body)>;

    Notifier(Store& store, AlertConfig receiver, Post post)
        : store_(store), receiver_(std::move(receiver)), post_(std::move(post)) {}

    // Sends what is due. Throws if the receiver fails, and leaves it alone for some seconds.
    void deliver(Seconds now);

    // Whether the last failure still stands.
    bool is_pausing(Seconds now) const { return TimeRange{failed_at_, failed_at_ + pause_}.contains(now); }

private:
    struct Notification;

    std::vector<Notification> read_notifications() const;
    void run(Notification& notification, Seconds now);
    bool send(const Alert& alert, Seconds now);

    Store& store_;
    AlertConfig receiver_;
    Post post_;
    std::map<std::string, Seconds> sent_at_;  // By finding.
    std::map<std::string, Seconds> refused_at_;
    Seconds failed_at_ = 0;
    Seconds pause_ = 0;
};

}  // namespace inquest
