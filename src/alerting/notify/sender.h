#pragma once

#include "alerting/notify/notifier.h"
#include "base/log.h"
#include "base/periodic.h"
#include "http/client.h"

namespace inquest {

// A bad URL, or a secret that cannot be read or would travel in clear, is bad input.
Fetch request_for(const AlertConfig& receiver);

// Sends to one receiver on a thread of its own, so that one that hangs holds up no other.
class AlertSender {
public:
    // It sends only while `may_send` says so.
    AlertSender(Store& store, const AlertConfig& receiver, std::function<bool()> may_send);
    ~AlertSender() { client_.cancel(); }

    void wake() { thread_.wake(); }

private:
    int post(const std::string& body);
    void work();

    Fetch request_;
    std::function<bool()> may_send_;
    HttpClient client_;
    Notifier notifier_;
    TroubleLog trouble_;
    Periodic thread_;
};

}  // namespace inquest
