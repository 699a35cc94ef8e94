#include "format/prometheus/scraper.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "http/access.h"

namespace inquest {
namespace {

constexpr long double kCounterLimit = 0x1p64L;
constexpr int kMaxRedirects = 5;

// "http://host:port"
std::string origin_of(const Url& url) {
    return lowercase(url.shown.substr(0, url.shown.find('/', url.shown.find("//") + 2)));
}

// A secret goes to another port only over TLS: any user of the host may listen there.
void require_safe_redirect(const Fetch& request, const std::string& target) {
    const auto from = Url::parse(request.url);
    if (!target.starts_with("http://") && !target.starts_with("https://")) {
        throw Error(from.shown + " redirects to something other than HTTP");
    }
    const auto to = Url::parse(target);
    const bool same_host =
        lowercase(from.host) == lowercase(to.host) || ((from.host == "localhost" || to.host == "localhost") &&
                                                       is_loopback_name(from.host) && is_loopback_name(to.host));
    const char* fault = !same_host                                                            ? "is on another host"
                        : from.tls && !to.tls                                                 ? "is not encrypted"
                        : request.has_secret() && !to.tls && origin_of(from) != origin_of(to) ? "would get the secret"
                                                                                              : nullptr;
    if (fault != nullptr) {
        throw Error(fmt::format("{} redirects to {}, which {}", from.shown, to.shown, fault),
                    "if that is the endpoint, give it as 'url'");
    }
}

}  // namespace

Scraper::Scraper(ScrapeConfig config, std::int64_t every_ns)
    : config_(std::move(config)), shown_url_(Url::parse(config_.url).shown) {
    request_.url = config_.url;
    request_.headers = {{"Accept", "text/plain;version=0.0.4, application/openmetrics-text;version=1.0.0;q=0.5"}};
    request_.token = config_.token_file.empty() ? "" : read_secret(config_.token_file);
    request_.user = config_.user;
    request_.password = config_.password_file.empty() ? "" : read_secret(config_.password_file);
    if (request_.has_secret()) {
        require_encryption(Url::parse(config_.url), config_.allow_plaintext);
    }
    request_.ca_file = config_.ca_file;
    request_.timeout = std::chrono::milliseconds(std::clamp<std::int64_t>(every_ns / 1'000'000, 3000, 10'000));
}

Exposition Scraper::scrape() {
    auto request = request_;
    auto answer = client_.fetch(request);
    for (int redirects = 0; !answer.redirect_url.empty(); ++redirects) {
        if (redirects == kMaxRedirects) {
            throw Error(fmt::format("{} redirects more than {} times", shown_url_, kMaxRedirects));
        }
        require_safe_redirect(request, answer.redirect_url);
        request.url = answer.redirect_url;
        answer = client_.fetch(request);
    }
    // The body is left out: one that differs each time would make each second a gap of its own.
    if (!answer.ok()) {
        throw Error(fmt::format("{} answers with HTTP {}", shown_url_, answer.status));
    }
    try {
        return parse_exposition(answer.body, answer.content_type);
    } catch (const Error& error) {
        throw Error(fmt::format("{} is not a metrics endpoint: {}", shown_url_, error.what()));
    }
}

std::vector<const Sample*> Scraper::counters(const Exposition& page, std::string_view name) const {
    std::vector<const Sample*> found;
    try {
        found = page.latest(name);
    } catch (const Error& error) {
        throw Error(fmt::format("{}: {}: {}", shown_url_, name, error.what()));
    }
    std::erase_if(found, [&](const Sample* sample) {
        return !config_.labels.accepts([&](const std::string& label) { return printable(sample->label(label)); });
    });
    for (const auto* sample : found) {
        if (!(sample->value >= 0 && sample->value < kCounterLimit)) {
            throw Error(fmt::format("{}: {}: line {}: the value is no count", shown_url_, name, sample->line));
        }
    }
    return found;
}

}  // namespace inquest
