#include "daemon/api/receiver.h"

#include <algorithm>
#include <thread>

#include <fmt/core.h>

#include "base/handle.h"
#include "core/health_data.h"

namespace inquest {
namespace {

// The agent's live data waits meanwhile.
constexpr std::chrono::milliseconds kLongestWaitOfBacklog{500};

constexpr Seconds kLongestWaitForAName = 7;
constexpr std::string_view kFormat1Names = "format 1 names";

// Unpacking only computes, so more at once would add memory and no speed.
std::ptrdiff_t batches_unpacked_at_once() {
    return std::clamp(std::thread::hardware_concurrency(), 2U, 16U);
}

void end_turn(std::counting_semaphore<>* turns) {
    turns->release();
}

using Turn = Handle<std::counting_semaphore<>, end_turn>;

TimeRange time_counted(const Batch& batch) {
    if (!batch.frames || batch.frames->empty()) {
        return {};
    }
    const Frame& last = batch.frames->back().frame;
    return {last.start, last.start + last.span};
}

// Not the store's fault, and not the sender's.
class NameInUse : public Error {
public:
    using Error::Error;
};

}  // namespace

Receiver::Receiver(DurableStore& store, Catalog catalog, Observers observers, std::ptrdiff_t backlog_at_once)
    : store_(store),
      catalog_(std::move(catalog)),
      observers_(std::move(observers)),
      roster_(store),
      unpacking_(batches_unpacked_at_once()),
      backlog_(backlog_at_once) {}

Route Receiver::route(Guard agents) {
    return {"POST", std::string(kPushPath), std::move(agents),
            [this](const Request& request) { return answer(request); }, kMaxBatchBytes};
}

Response Receiver::answer(const Request& request) {
    try {
        const auto now = Instant::now();
        // An empty body is `doctor`, trying the token and the clock.
        auto receipt = request.body.empty() ? Receipt{now.wall_ns} : receive_once_named(request, now);
        receipt.answered_ns = wall_ns();
        return {200, "application/octet-stream", receipt.encode()};
    } catch (const NameInUse& error) {
        return error_response(503, error.what(), "send the batch again in a moment");
    } catch (const std::exception& failure) {
        if (const auto* error = dynamic_cast<const Error*>(&failure); error != nullptr && error->is_bad_input()) {
            throw;
        }
        const std::lock_guard lock(mutex_);
        store_trouble_.failed(failure.what());
        return error_response(503, "the hub cannot store batches", "see the hub's log");
    }
}

// A receipt of format 1 cannot say "later", so the answer waits instead, for less than the agent does.
Receipt Receiver::receive_once_named(const Request& request, const Instant& now) {
    for (auto tried = now;; tried = Instant::now()) {
        try {
            auto receipt = receive(request.body, request.peer, tried);
            receipt.received_ns = now.wall_ns;
            return receipt;
        } catch (const NameInUse&) {
            if (tried.since_boot() - now.since_boot() >= kLongestWaitForAName) {
                throw;
            }
        }
        std::this_thread::sleep_for(kLongestWaitOfBacklog);
    }
}

Batch Receiver::unpack(std::string_view body) {
    unpacking_.acquire();
    const Turn turn(&unpacking_);
    return decode_batch(body, catalog_);
}

Receipt Receiver::receive(std::string_view body, const std::string& address, const Instant& now) {
    const bool can_wait = is_backlog(body);
    if (can_wait && !backlog_.try_acquire_for(kLongestWaitOfBacklog)) {
        return {.received_ns = now.wall_ns, .state = Receipt::State{}};
    }
    const Turn turn(can_wait ? &backlog_ : nullptr);
    auto batch = unpack(body);
    const auto host = roster_.admit({.heard_ns = now.wall_ns,
                                     .address = address,
                                     .status = batch.status,
                                     .sender = batch.sender,
                                     .claimed_host = batch.host},
                                    now, time_counted(batch));
    const bool has_counts = batch.frames ? !batch.frames->empty() : !batch.delivery.pieces.empty();
    Receipt receipt{now.wall_ns};
    if (!batch.frames) {
        receipt.state = host ? store_delivery(std::move(batch), *host, now) : Receipt::State{};
    } else if (!host) {
        throw NameInUse(fmt::format("another agent has just reported as '{}'", batch.host));
    } else if (has_counts) {
        store_format_1({*host, batch.sender}, *batch.frames);
    }
    if (const std::lock_guard lock(mutex_); has_counts && host) {
        store_trouble_.succeeded();
    }
    return receipt;
}

void Receiver::store_format_1(const Origin& origin, std::span<const NumberedFrame> frames) {
    for (const auto& numbered : frames) {
        observers_.on_arrival(origin.host, numbered.frame);
    }
    store_.append(origin, frames);
    std::unique_lock lock(mutex_);
    auto& last = last_observed_[origin];
    const auto known = std::exchange(last, std::max(last, frames.back().number));
    lock.unlock();
    for (const auto& [number, frame] : frames) {
        if (number > known) {
            observers_.on_stored(origin.host, frame);
        }
    }
}

// For a run that the store does not know yet.
std::string Receiver::name_of_run(const Batch& batch, const std::string& senders_name, const Instant& now) {
    const auto& [given_name, store_id] = batch.delivery.past;
    const auto& own = batch.delivery.origin.host;
    // Its batches of format 1 may stand under another number of the name than the sender has now.
    if (const auto names = store_id.empty() ? std::vector<std::string>{} : roster_.names_like(own, now);
        names.size() > 1) {
        const auto found =
            std::ranges::find_if(names, [&](const auto& name) { return store_.has_appended({name, store_id}); });
        if (found != names.end()) {
            return *found;
        }
    }
    // A store keeps the runs of its host's earlier names, and of the image that it was cloned from.
    auto name = own == batch.host ? senders_name : given_name.starts_with(own + "#") ? given_name : own;
    if (store_id.empty()) {
        return name;
    }
    // What the store has of format 1 is worked out from the name's coverage, so a name can stand for one host only.
    const std::lock_guard lock(claim_mutex_);
    const auto first = store_.record(kFormat1Names, name);
    if (!first) {
        store_.put(std::array{Record{std::string(kFormat1Names), name, kAllTime, 1, store_id}});
    }
    const bool is_its_own = !first || first->body == store_id || store_.has_appended({name, store_id});
    return is_its_own ? name : fmt::format("{}#{}", name, store_id);
}

Receipt::State Receiver::store_delivery(Batch batch, const std::string& host, const Instant& now) {
    auto& delivery = batch.delivery;
    const bool is_inherited = delivery.origin.host != batch.host;
    delivery.host = name_of_run(batch, host, now);
    // Two hosts of one name each have a history of format 1.
    if (!delivery.past.store_id.empty()) {
        delivery.origin.host += "\n" + delivery.past.store_id;
    }
    const bool is_of_live_host = is_inherited && !delivery.pieces.empty() && roster_.is_live(delivery.host, now);
    for (auto& piece : delivery.pieces) {
        if (is_of_live_host) {
            piece.frame.count_loss(losses::kHubSource, fmt::format("frames under this name were sent by {}", host), 1);
        }
        observers_.on_arrival(delivery.host, piece.frame);
    }
    // Asked first: should the store be replaced meanwhile, the next receipt tells the agent.
    auto instance = store_.instance_id();
    auto delivered = store_.deliver(std::move(delivery));
    for (const auto& numbered : delivered.frames) {
        observers_.on_stored(delivered.cursor.host, numbered.frame);
    }
    return {delivered.is_forked ? Receipt::Verdict::forked : Receipt::Verdict::stored, std::move(instance), host,
            std::move(delivered.cursor)};
}

}  // namespace inquest
