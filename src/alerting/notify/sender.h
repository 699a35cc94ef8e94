#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "alerting/notify/notifier.h"
#include "alerting/notify/receiver_client.h"
#include "base/log.h"
#include "base/periodic.h"

namespace inquest {

// Sends to one receiver on a thread of its own, so that one that hangs holds up no other.
class AlertSender {
public:
    struct Status {
        std::string receiver;
        std::uint64_t delivered = 0;  // Requests, like `failed`.
        std::uint64_t failed = 0;
        std::size_t waiting = 0;
        std::optional<Seconds> failing_since;
        std::string reason;
    };

    // It sends only while `may_send` says so. It goes on from `status`.
    AlertSender(Store& store, const AlertConfig& receiver, const Receivers& all, std::function<bool()> may_send,
                Status status, Notifier::View view);
    ~AlertSender();

    void wake() { thread_.wake(); }
    Status status() const;

private:
    Fetched post(const Alert& alert, Seconds now);
    std::optional<bool> is_in_cluster(const std::string& name);
    void work();

    std::function<bool()> may_send_;
    ReceiverClient client_;
    std::map<std::string, ReceiverClient> other_alertmanagers_;
    Notifier notifier_;
    TroubleLog trouble_;
    mutable std::mutex mutex_;
    Status status_;
    Periodic thread_;
};

}  // namespace inquest
