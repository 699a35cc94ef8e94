#include "daemon/push/hub_link.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/file.h"
#include "http/access.h"

namespace inquest {
namespace {

// 80 kbit/s, which is about what one connection is left with on a link that is overrun.
constexpr std::size_t kSlowestBytesPerMs = 10;

// A run that has met much damage has a long cursor.
constexpr std::size_t kMaxReceiptBytes = 4'000'000;

}  // namespace

HubLink::HubLink(const HubConfig& config, const std::string& url) : url_(url), ca_file_(config.ca_file) {
    const auto parsed = Url::parse(url);
    require_encryption(parsed, config.allow_plaintext);
    shown_ = parsed.shown;
    token_ = config.token_file.empty() ? "" : read_token(config.token_file);
    if (parsed.tls && !ca_file_.empty()) {
        read_file(ca_file_, 10'000'000);
    }
}

Receipt HubLink::send(const std::string& batch, std::chrono::milliseconds timeout) {
    const Fetch request{.url = url_below(url_, kPushPath),
                        .body = batch,
                        .headers = {{"Content-Type", std::string(kBatchContentType)}},
                        .token = token_,
                        .ca_file = ca_file_,
                        .connect_timeout = timeout / 2,
                        .timeout = timeout + std::chrono::milliseconds(batch.size() / kSlowestBytesPerMs),
                        .max_bytes = kMaxReceiptBytes};
    const auto began_ns = wall_ns();
    const auto answer = client_->fetch(request);
    const auto ended_ns = wall_ns();
    if (answer.status == 401) {
        throw Error(fmt::format("{} refused {}: [hub] token_file must hold the hub's token for agents", shown_,
                                token_.empty() ? "a batch without a token" : "the token"));
    }
    try {
        if (!answer.ok()) {
            throw Error(answer.describe());
        }
        // Only a receipt counts: a proxy's or a portal's web page has status 200 too.
        auto receipt = Receipt::decode(answer.body);
        if (!batch.empty() && !receipt.state) {
            throw Error("its receipt does not say what it has");
        }
        meter_.add(began_ns + answer.connecting_ns, receipt, ended_ns);
        return receipt;
    } catch (const Error& error) {
        throw Error(fmt::format("{} did not take the batch: {}", shown_, error.what()));
    }
}

}  // namespace inquest
