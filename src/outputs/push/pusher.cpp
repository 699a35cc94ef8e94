#include "outputs/push/pusher.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/version.h"

namespace inquest {
namespace {

using namespace std::chrono_literals;

constexpr auto kPushPatience = 10s;
constexpr auto kLastPushPatience = 5s;
constexpr std::int64_t kLongestFinishNs = 20 * kNsPerSecond;
constexpr std::int64_t kLongestRetryDelayNs = 4 * kNsPerSecond;
constexpr std::int64_t kNoteClockEveryNs = 10 * kNsPerSecond;

// An agent with nothing to send still says that it is there, after this long beyond its resolution.
constexpr Seconds kGreetAfter = 5;

// A window is sent a second or a few after its end: its last frame is stored by then, and a fleet does not call at
// once.
Seconds window_delay(std::string_view host) {
    return 1 + static_cast<Seconds>(std::hash<std::string_view>{}(host) % 3);
}

}  // namespace

Pusher::Pusher(SqliteStore& store, std::string host) : outbox_(store, host), host_(std::move(host)) {
    // A power cut or a restored backup takes back frames that a hub already has. If their numbers were used again,
    // the hub would drop the new frames as retries.
    try {
        store.number_frames_from(wall_ns() / 1'000'000);
    } catch (const Error& error) {
        log_warning(error.what());  // A full disk must not keep the agent from starting.
    }
}

Pusher::~Pusher() {
    stop_thread();
}

std::unique_ptr<HubLink> Pusher::link_for(const HubConfig& config) const {
    return config.urls.empty() ? nullptr : std::make_unique<HubLink>(config, host_);
}

void Pusher::use(std::unique_ptr<HubLink> link) {
    stop_thread();
    link_ = std::move(link);
    retry_at_ns_ = retry_delay_ns_ = greet_at_ns_ = 0;
    sent_before_.reset();
    const std::lock_guard lock(mutex_);
    skew_.reset();
    if (link_) {
        thread_ = std::make_unique<Periodic>("sending to the hub", 2s, [this] { work(); });
    }
}

void Pusher::stop_thread() {
    std::unique_lock lock(mutex_);
    auto thread = std::move(thread_);
    lock.unlock();
    if (thread) {
        pausing_ = true;
        link_->cancel();
        thread.reset();
        link_->reopen();
        pausing_ = false;
    }
}

void Pusher::wake() {
    if (const std::lock_guard lock(mutex_); thread_) {
        thread_->wake();
    }
}

void Pusher::note_clock(std::vector<Frame>& frames) {
    if (const std::lock_guard lock(mutex_); skew_ && !frames.empty() && monotonic_ns() >= note_at_ns_) {
        note_at_ns_ = monotonic_ns() + kNoteClockEveryNs;
        clocks::note(frames.back(), *skew_);
    }
}

void Pusher::work() {
    const Seconds resolution = link_->config().resolution;
    const Seconds open_at = round_down(wall_seconds() - (resolution > 1 ? window_delay(host_) : 0), resolution);
    if (monotonic_ns() < retry_at_ns_ || (resolution > 1 && sent_before_ == open_at)) {
        return;
    }
    try {
        for (;;) {
            const auto& parcel = outbox_.next(resolution, open_at);
            if (parcel.frames.empty() && monotonic_ns() < greet_at_ns_) {
                break;
            }
            send(parcel, false);
        }
        sent_before_ = open_at;
        retry_delay_ns_ = 0;
        trouble_.succeeded();
    } catch (const std::exception& error) {
        retry_at_ns_ = monotonic_ns() + retry_delay_ns_;
        retry_delay_ns_ = std::min(retry_delay_ns_ + kNsPerSecond / 2, kLongestRetryDelayNs);
        if (!pausing_) {
            trouble_.failed(error.what());
        }
    }
}

void Pusher::send(const Parcel& parcel, bool stopping) {
    const Seconds resolution = link_->config().resolution;
    const AgentStatus status{std::string(version()), resolution, link_->skew(), stopping};
    for (const auto& batch : encode_batches(parcel.origin, status, parcel.frames)) {
        link_->send(batch, stopping ? kLastPushPatience : kPushPatience);
    }
    outbox_.delivered();
    // The first receipt gives the skew, which the hub should learn at once.
    const bool hub_is_told = status.skew || !link_->skew();
    greet_at_ns_ = hub_is_told ? monotonic_ns() + (resolution + kGreetAfter) * kNsPerSecond : 0;
    const std::lock_guard lock(mutex_);
    skew_ = link_->skew();
}

void Pusher::finish() {
    stop_thread();
    if (!link_) {
        return;
    }
    try {
        const auto give_up_at_ns = monotonic_ns() + kLongestFinishNs;
        for (bool first = true;; first = false) {
            const auto& parcel = outbox_.next(link_->config().resolution, std::nullopt);
            if (parcel.frames.empty() && !first) {
                break;
            }
            if (monotonic_ns() > give_up_at_ns) {
                throw Error("there is too much to send");
            }
            send(parcel, true);
        }
        outbox_.save();
    } catch (const std::exception& error) {
        log_warning(fmt::format("the hub gets the rest at the next start: {}", error.what()));
    }
}

}  // namespace inquest
