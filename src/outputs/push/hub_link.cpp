#include "outputs/push/hub_link.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "http/access.h"

namespace inquest {
namespace {

// After a fail-over, the preferred hub is tried again this often, so that the load evens out again.
constexpr std::int64_t kReturnAfterNs = 5 * kMinute * kNsPerSecond;

// 80 kbit/s, which is about what one connection is left with on a link that is overrun.
constexpr std::size_t kSlowestBytesPerMs = 10;

}  // namespace

HubLink::HubLink(HubConfig config, std::string_view host) : config_(std::move(config)) {
    token_ = config_.token_file.empty() ? "" : read_token(config_.token_file);
    for (const auto& text : config_.urls) {
        const auto url = Url::parse(text);
        if (!url.tls && !is_loopback_name(url.host) && !config_.allow_plaintext) {
            log_warning(fmt::format("{} is not https: the token and the history travel unencrypted", url.shown));
        }
        if (url.tls && !config_.ca_file.empty()) {
            read_file(config_.ca_file, 10'000'000);
        }
    }
    current_ = preferred_ = config_.spread ? std::hash<std::string_view>{}(host) % config_.urls.size() : 0;
}

void HubLink::send(const std::string& batch, std::chrono::milliseconds patience) {
    const auto first = monotonic_ns() >= return_at_ns_ ? preferred_ : current_;
    std::vector<std::string> reasons;
    for (std::size_t tried = 0; tried < config_.urls.size(); ++tried) {
        const auto index = (first + tried) % config_.urls.size();
        try {
            send_to(config_.urls[index], batch, patience);
        } catch (const Error& error) {
            reasons.emplace_back(error.what());
            continue;
        }
        if (index != current_) {
            reasons.push_back("now sending to " + Url::parse(config_.urls[index]).shown);
            log_info(join(reasons, "; "));
        }
        return_at_ns_ = tried > 0 ? monotonic_ns() + kReturnAfterNs : return_at_ns_;
        current_ = index;
        return;
    }
    throw Error(join(reasons, "; "));
}

void HubLink::send_to(const std::string& hub, const std::string& batch, std::chrono::milliseconds patience) {
    const Fetch request{.url = url_below(hub, kPushPath),
                        .body = batch,
                        .headers = {{"Content-Type", std::string(kBatchContentType)}},
                        .token = token_,
                        .ca_file = config_.ca_file,
                        .connect_timeout = patience / 2,
                        .timeout = patience + std::chrono::milliseconds(batch.size() / kSlowestBytesPerMs),
                        .max_bytes = 100'000};
    const auto began_ns = wall_ns();
    const auto answer = client_->fetch(request);
    const auto ended_ns = wall_ns();
    if (answer.status == 401) {
        throw Error(fmt::format("{} refused {}: [hub] token_file must hold the hub's token for agents",
                                Url::parse(hub).shown, token_.empty() ? "a batch without a token" : "the token"));
    }
    try {
        if (!answer.ok()) {
            throw Error(answer.describe());
        }
        // Only a receipt counts: a proxy's or a portal's page has status 200 too.
        meter_.add(began_ns + answer.connecting_ns, Receipt::decode(answer.body), ended_ns);
    } catch (const Error& error) {
        throw Error(fmt::format("{} did not take the batch: {}", Url::parse(hub).shown, error.what()));
    }
}

}  // namespace inquest
