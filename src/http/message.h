// What a server's routes take and give.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/url.h"

namespace inquest {

// For some fields, such as `team`, the globs of which each row must match one.
using ReaderLimit = std::map<std::string, std::vector<std::string>>;

struct Request {
    std::string method;  // HEAD arrives as GET.
    std::string path;
    NamedValues arguments;
    NamedValues headers;  // With names in lower case.
    std::string body;
    std::string peer;               // The client's address.
    std::optional<uid_t> peer_uid;  // As in `Peer`.
    std::string token;              // From the path, as a bearer token, or as the password of Basic authentication.
    bool is_http_1_0 = false;
    std::function<bool()> has_left;  // Whether the client has closed its connection.
    ReaderLimit limit;               // Its guard sets it. Empty for a reader who may see everything.

    // Empty if there is none.
    std::string_view header(std::string_view lowercase_name) const;
};

struct Response {
    int status = 200;
    std::string content_type = "text/plain; charset=utf-8";
    std::string body;
    NamedValues headers;
};

// {"error": WHAT, "advice": ADVICE}
Response error_response(int status, std::string_view what, std::string_view advice = {});

// Sees a request before its body is read, and returns the refusal if there is one.
using Guard = std::function<std::optional<Response>(Request&)>;

struct Route {
    std::string method;
    std::string path;  // A final * matches any rest. The first route that fits is taken.
    Guard guard;

    // Runs on the connection's own thread, beside others. Bad input becomes status 400, any other failure 500.
    std::function<Response(const Request&)> handle;
    std::size_t max_body_bytes = 0;
};

}  // namespace inquest
