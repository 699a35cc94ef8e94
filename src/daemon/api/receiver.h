#pragma once

#include <semaphore>

#include "base/log.h"
#include "daemon/api/roster.h"
#include "format/batch/batch.h"
#include "http/message.h"

namespace inquest {

// The hub's end of the protocol: stores agents' batches, and notes who was heard from.
class Receiver {
public:
    // They are called from several threads, with the name under which the frame is stored.
    struct Observers {
        using Observer = std::function<void(const std::string& host, const Frame&)>;

        Observer on_arrival;  // Before it is stored, and again for each retry. If this throws, the batch is refused.
        Observer on_stored;   // Once.
    };

    // The store takes so many batches of backlog at once. Live data never waits for more than these.
    Receiver(DurableStore& store, Catalog catalog, Observers observers, std::ptrdiff_t backlog_at_once);

    // It must not outlive this object.
    Route route(Guard agents);

    // The receipt's `answered_ns` is left to the caller.
    Receipt receive(std::string_view body, const std::string& address, const Instant& now);

    // Call it every few seconds.
    void store_reports() { roster_.store_reports(); }

private:
    Response answer(const Request& request);
    Receipt receive_once_named(const Request& request, const Instant& now);
    Batch unpack(std::string_view body);
    void store_format_1(const Origin& origin, std::span<const NumberedFrame> frames);
    std::string name_of_run(const Batch& batch, const std::string& senders_name, const Instant& now);
    Receipt::State store_delivery(Batch batch, const std::string& host, const Instant& now);

    DurableStore& store_;
    Catalog catalog_;
    Observers observers_;
    Roster roster_;
    std::counting_semaphore<> unpacking_;
    std::counting_semaphore<> backlog_;
    std::mutex claim_mutex_;
    std::mutex mutex_;
    TroubleLog store_trouble_{"storing batches"};
    std::map<Origin, std::uint64_t> last_observed_;  // For format 1.
};

}  // namespace inquest
