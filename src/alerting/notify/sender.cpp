#include "alerting/notify/sender.h"

#include "base/error.h"
#include "base/file.h"
#include "http/access.h"

namespace inquest {
namespace {

// No message repeats it: a webhook's path is often its secret.
std::string receiver_url(const AlertConfig& receiver) {
    auto url = receiver.url_file.empty() ? receiver.url : read_secret(receiver.url_file);
    try {
        Url::parse(url);
    } catch (const Error& error) {
        throw bad_input(receiver.url_file.empty() ? "the receiver '" + receiver.name + "' has no http or https URL"
                                                  : receiver.url_file + " does not hold an http or https URL",
                        error.advice());
    }
    return url;
}

}  // namespace

Fetch request_for(const AlertConfig& receiver) {
    constexpr std::string_view kAlertsPath = "/api/v2/alerts";
    const auto url = receiver_url(receiver);
    const bool is_whole = receiver.kind == AlertConfig::Kind::webhook || url.ends_with(kAlertsPath);
    Fetch request{.url = is_whole ? url : url_below(url, kAlertsPath),
                  .headers = {{"Content-Type", "application/json"}},
                  .token = receiver.token_file.empty() ? "" : read_secret(receiver.token_file),
                  .user = receiver.user,
                  .password = receiver.password_file.empty() ? "" : read_secret(receiver.password_file),
                  .ca_file = receiver.ca_file,
                  .may_use_proxy = true,
                  .max_bytes = 1'000'000};
    if (request.has_secret() || !receiver.url_file.empty()) {
        require_encryption(Url::parse(url), receiver.allow_plaintext);
    }
    return request;
}

AlertSender::AlertSender(Store& store, const AlertConfig& receiver, std::function<bool()> may_send)
    : request_(request_for(receiver)),
      may_send_(std::move(may_send)),
      notifier_(store, receiver, [this](const std::string& body) { return post(body); }),
      trouble_("sending alerts to " + receiver.name),
      thread_("sending alerts", std::chrono::seconds(2), [this] { work(); }) {}

int AlertSender::post(const std::string& body) {
    if (!may_send_()) {
        throw Error("it is no longer this process's turn");
    }
    request_.body = body;
    try {
        return client_.fetch(request_).status;
    } catch (const Error& error) {
        // A webhook's path is often its secret.
        std::string reason = error.what();
        const auto url = Url::parse(request_.url);
        if (const auto at = reason.find(url.shown); at != std::string::npos) {
            reason.replace(at, url.shown.size(), url.host);
        }
        throw Error(reason);
    }
}

void AlertSender::work() {
    const Seconds now = wall_seconds();
    if (!may_send_() || notifier_.is_pausing(now)) {
        return;
    }
    try {
        notifier_.deliver(now);
        trouble_.succeeded();
    } catch (const std::exception& error) {
        trouble_.failed(error.what());
    }
}

}  // namespace inquest
