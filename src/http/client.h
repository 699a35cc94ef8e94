#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "http/url.h"

namespace inquest {

struct Fetch {
    std::string url;
    std::optional<std::string> body;  // With one, the request is a POST.
    NamedValues headers;
    std::string token;  // Sent as "Authorization: Bearer".
    std::string user;   // With `password`, sent as "Authorization: Basic".
    std::string password;
    std::string ca_file;         // Trusted instead of the system's authorities.
    bool may_use_proxy = false;  // The environment's, and only for https, of which a proxy sees nothing but the host.
    std::chrono::milliseconds connect_timeout{3000};
    std::chrono::milliseconds timeout{10'000};  // For the whole exchange.
    std::size_t max_bytes = 16'000'000;         // Of the answer, once unpacked.

    bool has_secret() const { return !token.empty() || !password.empty() || Url::parse(url).has_credentials; }
};

struct Fetched {
    int status = 0;
    std::string content_type;
    std::string body;

    // How long it took before the request could leave.
    std::int64_t connecting_ns = 0;

    std::string redirect_url;  // Absolute. Empty unless the answer is a redirect.
    std::int64_t retry_after_seconds = 0;

    bool ok() const { return status >= 200 && status < 300; }

    // "HTTP 503: " and the start of the body, for a message.
    std::string describe() const;
};

// Keeps connections open between requests. One thread fetches at a time. Redirects are not followed.
class HttpClient {
public:
    HttpClient();
    ~HttpClient();

    // Any status is an answer. Having none, or one past the limits, throws.
    Fetched fetch(const Fetch& request);

    // From any thread: the fetch in progress, and each later one, fails at once.
    void cancel();

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace inquest
