#pragma once

#include <list>

#include "base/periodic.h"
#include "daemon/push/hub_feed.h"

namespace inquest {

// Sends an agent's journal to each store that its hubs have, with a thread for each hub.
class Pusher {
public:
    // The hubs of one configuration, in the order of this agent's preference.
    struct Hubs {
        explicit Hubs(std::size_t count) : choice(count) {}

        HubChoice choice;
        std::list<HubFeed> feeds;
    };

    explicit Pusher(Journal& journal) : journal_(journal) {}
    ~Pusher() { stop_threads(); }

    // Checks a configuration without using it.
    std::unique_ptr<Hubs> hubs_of(const HubConfig& config) const;

    // Sends to these from now on.
    void use(std::unique_ptr<Hubs> hubs);

    // There are new frames in the journal. From any thread.
    void wake();

    // Adds the measured skew of the clock to a tick's frames, every few seconds.
    void note_clock(std::vector<Frame>& frames);

    // Sends all that is left, for as long as a stopping process can wait. Returns whether some store has it all.
    bool finish();

private:
    void stop_threads();

    Journal& journal_;
    std::unique_ptr<Hubs> hubs_ = std::make_unique<Hubs>(0);
    std::int64_t note_at_ns_ = 0;
    std::mutex threads_mutex_;
    std::list<Periodic> threads_;
};

}  // namespace inquest
