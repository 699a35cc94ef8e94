#pragma once

#include <atomic>
#include <random>

#include "base/log.h"
#include "daemon/push/hub_choice.h"
#include "daemon/push/hub_link.h"
#include "daemon/push/outbox.h"

namespace inquest {

// Sends an agent's journal to one hub, while that is the chosen one of its store. For one thread at a time.
class HubFeed {
public:
    HubFeed(Journal& journal, HubChoice& choice, std::size_t number, const HubConfig& config, const std::string& url);

    // Sends what is due. A failure is logged, and tried again by a later call.
    void work();

    // Sends all that is left, unfinished windows too, and says that the agent stops. Throws if the time is too short.
    void finish(std::int64_t deadline_ns);

    // From any thread: `work` returns at once, until `finish`.
    void cancel();

    // From any thread.
    std::optional<ClockSkew> skew() const;

private:
    // Nothing if there was nothing to send.
    std::optional<Receipt::Verdict> exchange(const Outbox::Wanted& wanted, bool stopping);

    // Returns whether the hub answered anything.
    bool send_due();

    HubChoice& choice_;
    std::size_t number_;
    Seconds resolution_;
    HubLink link_;
    Outbox outbox_;
    TroubleLog trouble_;
    std::minstd_rand noise_{std::random_device{}()};
    std::string given_name_;
    bool sent_live_ = false;
    std::int64_t retry_at_ns_ = 0;
    std::int64_t retry_delay_ns_ = 0;
    std::int64_t backlog_at_ns_ = 0;
    std::int64_t greet_at_ns_ = 0;
    std::atomic<bool> is_cancelled_{false};
    mutable std::mutex skew_mutex_;
    std::optional<ClockSkew> skew_;
};

}  // namespace inquest
