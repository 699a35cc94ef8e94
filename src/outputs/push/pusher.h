#pragma once

#include <atomic>

#include "base/log.h"
#include "base/periodic.h"
#include "outputs/push/hub_link.h"
#include "outputs/push/outbox.h"

namespace inquest {

// Sends an agent's store to its hubs, on a thread of its own. Without a hub it does nothing, and has no thread.
class Pusher {
public:
    Pusher(SqliteStore& store, std::string host);
    ~Pusher();

    // Checks a configuration without using it. Null if it names no hub.
    std::unique_ptr<HubLink> link_for(const HubConfig& config) const;

    // Sends through this link from now on.
    void use(std::unique_ptr<HubLink> link);

    // There are new frames in the store. From any thread.
    void wake();

    // Adds the measured skew of the clock to a tick's frames, every few seconds.
    void note_clock(std::vector<Frame>& frames);

    // Sends all that is left, unfinished windows too, for as long as a stopping process can wait.
    void finish();

private:
    void stop_thread();
    void work();
    void send(const Parcel& parcel, bool stopping);

    Outbox outbox_;
    std::string host_;
    std::unique_ptr<HubLink> link_;
    TroubleLog trouble_{"sending to the hub"};
    std::int64_t retry_at_ns_ = 0;
    std::int64_t retry_delay_ns_ = 0;
    std::int64_t greet_at_ns_ = 0;
    std::optional<Seconds> sent_before_;  // All the windows before this one have been sent.
    std::int64_t note_at_ns_ = 0;
    std::atomic<bool> pausing_{false};
    std::mutex mutex_;  // For the members below.
    std::optional<ClockSkew> skew_;
    std::unique_ptr<Periodic> thread_;
};

}  // namespace inquest
