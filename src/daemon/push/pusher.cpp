#include "daemon/push/pusher.h"

#include <algorithm>

#include <fmt/core.h>

namespace inquest {
namespace {

constexpr std::int64_t kLongestFinishNs = 20 * kNsPerSecond;
constexpr std::int64_t kNoteClockEveryNs = 10 * kNsPerSecond;

}  // namespace

std::unique_ptr<Pusher::Hubs> Pusher::hubs_of(const HubConfig& config) const {
    const auto count = config.urls.size();
    auto hubs = std::make_unique<Hubs>(count);
    const auto first = config.spread ? stable_hash(journal_.state().live.host) : 0;
    for (std::size_t number = 0; number < count; ++number) {
        hubs->feeds.emplace_back(journal_, hubs->choice, number, config, config.urls[(first % count + number) % count]);
    }
    return hubs;
}

void Pusher::use(std::unique_ptr<Hubs> hubs) {
    stop_threads();
    hubs_ = std::move(hubs);
    const std::lock_guard lock(threads_mutex_);
    for (auto& feed : hubs_->feeds) {
        threads_.emplace_back("sending to the hub", std::chrono::seconds(2), [&feed] { feed.work(); });
    }
}

void Pusher::stop_threads() {
    std::unique_lock lock(threads_mutex_);
    const auto threads = std::exchange(threads_, {});
    lock.unlock();
    std::ranges::for_each(hubs_->feeds, &HubFeed::cancel);
}

void Pusher::wake() {
    const std::lock_guard lock(threads_mutex_);
    std::ranges::for_each(threads_, &Periodic::wake);
}

void Pusher::note_clock(std::vector<Frame>& frames) {
    for (const auto& feed : hubs_->feeds) {
        if (const auto skew = feed.skew(); skew && !frames.empty() && monotonic_ns() >= note_at_ns_) {
            note_at_ns_ = monotonic_ns() + kNoteClockEveryNs;
            clocks::note(frames.back(), *skew);
        }
    }
}

bool Pusher::finish() {
    stop_threads();
    std::set<std::string> finished;
    std::size_t number = 0;
    for (auto& feed : hubs_->feeds) {
        try {
            if (!finished.contains(hubs_->choice.store_of(number))) {
                feed.finish(monotonic_ns() + kLongestFinishNs / std::ssize(hubs_->feeds));
                finished.insert(hubs_->choice.store_of(number));
            }
        } catch (const std::exception& error) {
            log_warning(fmt::format("the hub gets the rest at the next start: {}", error.what()));
        }
        ++number;
    }
    return !finished.empty();
}

}  // namespace inquest
