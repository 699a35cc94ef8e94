#include "alerting/notify/sender.h"

#include <algorithm>

#include "base/error.h"

namespace inquest {
namespace {

std::map<std::string, ReceiverClient> alertmanagers_beside(const AlertConfig& receiver, const Receivers& all) {
    std::map<std::string, ReceiverClient> others;
    for (const auto& other : all) {
        if (receiver.kind == AlertConfig::Kind::alertmanager && other.kind == receiver.kind &&
            other.name != receiver.name && other.labels == receiver.labels &&
            conditions_of(other.match) == conditions_of(receiver.match)) {
            others.try_emplace(other.name, other);
        }
    }
    return others;
}

std::vector<std::string> receiver_names(const std::map<std::string, ReceiverClient>& clients) {
    std::vector<std::string> names;
    std::ranges::transform(clients, std::back_inserter(names), [](const auto& each) { return each.first; });
    return names;
}

}  // namespace

AlertSender::AlertSender(Store& store, const AlertConfig& receiver, const Receivers& all,
                         std::function<bool()> may_send, Status status, Notifier::View view)
    : may_send_(std::move(may_send)),
      client_(receiver),
      other_alertmanagers_(alertmanagers_beside(receiver, all)),
      notifier_(
          store, receiver, [this](const Alert& alert, Seconds now) { return post(alert, now); },
          receiver_names(other_alertmanagers_), [this](const std::string& name) { return is_in_cluster(name); },
          std::move(view)),
      trouble_("sending alerts to " + receiver.name),
      status_(std::move(status)),
      thread_("sending alerts", std::chrono::seconds(2), [this] { work(); }) {}

AlertSender::~AlertSender() {
    client_.cancel();
    for (auto& [name, other] : other_alertmanagers_) {
        other.cancel();
    }
}

AlertSender::Status AlertSender::status() const {
    const std::lock_guard lock(mutex_);
    return status_;
}

Fetched AlertSender::post(const Alert& alert, Seconds now) {
    if (!may_send_()) {
        throw Error("it is no longer this process's turn");
    }
    try {
        auto answer = client_.post(alert, now);
        // The notifier counts from `now`, and earlier alerts may have taken long.
        answer.retry_after_seconds += answer.retry_after_seconds > 0 ? std::max<Seconds>(wall_seconds() - now, 0) : 0;
        const std::lock_guard lock(mutex_);
        ++(answer.ok() ? status_.delivered : status_.failed);
        return answer;
    } catch (const Error&) {
        const std::lock_guard lock(mutex_);
        ++status_.failed;
        throw;
    }
}

std::optional<bool> AlertSender::is_in_cluster(const std::string& name) {
    const auto own = client_.cluster_members();
    const auto others = other_alertmanagers_.at(name).cluster_members();
    if (!own || !others) {
        return std::nullopt;
    }
    return std::ranges::any_of(*own, [&its = *others](const std::string& member) { return its.contains(member); });
}

void AlertSender::work() {
    const Seconds now = wall_seconds();
    const bool may_send = may_send_();
    if (may_send && notifier_.is_pausing(now)) {
        return;
    }
    std::string reason;
    try {
        if (may_send) {
            notifier_.deliver(now);
            trouble_.succeeded();
            reason = notifier_.refusal();
        }
    } catch (const std::exception& error) {
        trouble_.failed(reason = error.what());
    }
    const std::lock_guard lock(mutex_);
    status_.waiting = may_send ? notifier_.waiting() : 0;
    status_.failing_since = reason.empty() ? std::nullopt : std::optional(status_.failing_since.value_or(now));
    status_.reason = std::move(reason);
}

}  // namespace inquest
