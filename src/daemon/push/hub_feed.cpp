#include "daemon/push/hub_feed.h"

#include <thread>

#include <fmt/core.h>

#include "base/version.h"

namespace inquest {
namespace {

using namespace std::chrono_literals;

constexpr auto kPushTimeout = 10s;
constexpr auto kLastPushTimeout = 5s;
constexpr auto kLastRetryDelay = 250ms;
constexpr std::int64_t kLongestRetryDelayNs = 4 * kNsPerSecond;

// A whole fleet has a backlog at the same time, and a batch that a busy hub turns away has crossed the link in vain.
constexpr Seconds kLongestBacklogDelay = 20;

// An agent with nothing to send still says that it is there, after this long beyond its resolution.
constexpr Seconds kGreetAfter = 5;

// A window is sent a second or a few after its end: its last frame is stored by then, and a fleet does not call at
// once.
Seconds window_delay(std::string_view host) {
    return 1 + static_cast<Seconds>(stable_hash(host) % 3);
}

}  // namespace

HubFeed::HubFeed(Journal& journal, HubChoice& choice, std::size_t number, const HubConfig& config,
                 const std::string& url)
    : choice_(choice),
      number_(number),
      resolution_(config.resolution),
      link_(config, url),
      outbox_(journal),
      trouble_("sending to the hub"),
      given_name_(journal.state().live.host) {}

std::optional<Receipt::Verdict> HubFeed::exchange(const Outbox::Wanted& wanted, bool stopping) {
    const AgentStatus status{std::string(version()), resolution_, link_.skew(), stopping, std::string(commit())};
    const auto batch = outbox_.next(wanted, status);
    if (!batch) {
        return std::nullopt;
    }
    sent_live_ = batch->delivery.is_live || batch->delivery.pieces.empty();
    Receipt::State receipt;
    try {
        receipt = link_.send(encode_batch(*batch), stopping ? kLastPushTimeout : kPushTimeout).state.value_or(receipt);
        outbox_.take(receipt);
    } catch (const std::exception&) {
        outbox_.fail();
        choice_.failed(number_, monotonic_ns());
        throw;
    }
    if (receipt.verdict != Receipt::Verdict::later) {
        if (choice_.answered(number_, receipt.store, !batch->delivery.pieces.empty())) {
            log_info("now sending to " + link_.shown());
        }
        if (std::exchange(given_name_, receipt.host) != receipt.host && receipt.host != batch->host) {
            log_warning(
                fmt::format("another agent reports as {}, so {} keeps this one as {}; choose a name with --host",
                            batch->host, link_.shown(), receipt.host));
        }
        // The first receipt gives the skew, which the hub should learn at once.
        const bool hub_is_told = status.skew || !link_.skew();
        greet_at_ns_ = hub_is_told ? monotonic_ns() + (resolution_ + kGreetAfter) * kNsPerSecond : 0;
    }
    const std::lock_guard lock(skew_mutex_);
    skew_ = link_.skew();
    return receipt.verdict;
}

bool HubFeed::send_due() {
    for (bool has_sent = false;; has_sent = true) {
        const std::lock_guard turn(choice_.turn(number_));
        const auto now_ns = monotonic_ns();
        if (!choice_.is_chosen(number_, now_ns)) {
            outbox_.forget();
            const std::lock_guard lock(skew_mutex_);
            skew_.reset();
            return has_sent;
        }
        const auto open_at = resolution_ > 1 ? std::optional(wall_seconds() - window_delay(given_name_)) : std::nullopt;
        const auto verdict = exchange({resolution_, open_at, now_ns >= backlog_at_ns_, now_ns >= greet_at_ns_}, false);
        if (!verdict || (verdict == Receipt::Verdict::later && sent_live_)) {
            return has_sent || verdict;
        }
        if (verdict == Receipt::Verdict::later) {
            backlog_at_ns_ = now_ns + static_cast<Seconds>(1 + noise_() % kLongestBacklogDelay) * kNsPerSecond;
        }
    }
}

void HubFeed::work() {
    if (monotonic_ns() < retry_at_ns_) {
        return;
    }
    try {
        if (send_due()) {
            retry_delay_ns_ = 0;
            trouble_.succeeded();
        }
    } catch (const std::exception& error) {
        retry_at_ns_ = monotonic_ns() + retry_delay_ns_;
        retry_delay_ns_ = std::min(retry_delay_ns_ + kNsPerSecond / 2, kLongestRetryDelayNs);
        if (!is_cancelled_) {
            trouble_.failed(error.what());
        }
    }
}

void HubFeed::finish(std::int64_t deadline_ns) {
    link_.reopen();
    bool is_told = false;
    while (const auto verdict = exchange({.resolution = resolution_, .greeting = !is_told}, true)) {
        if (monotonic_ns() > deadline_ns) {
            throw Error(link_.shown() + " has not taken everything yet");
        }
        is_told = is_told || verdict == Receipt::Verdict::stored;
        std::this_thread::sleep_for(verdict == Receipt::Verdict::later ? kLastRetryDelay : 0ms);
    }
}

void HubFeed::cancel() {
    is_cancelled_ = true;
    link_.cancel();
}

std::optional<ClockSkew> HubFeed::skew() const {
    const std::lock_guard lock(skew_mutex_);
    return skew_;
}

}  // namespace inquest
