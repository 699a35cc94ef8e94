#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "http/message.h"

namespace inquest {

struct ServerOptions {
    ListenAddress listen;
    std::string certificate_pem;  // Empty for plain HTTP.
    std::string key_pem;

    // A client has this long for a request's head. A body or an answer gets as much again, and then has to keep up
    // `min_bytes_per_second`.
    std::chrono::milliseconds timeout{5000};
    std::size_t min_bytes_per_second = 4000;

    unsigned max_connections = 16'384;             // One address off loopback may have a quarter of them.
    std::size_t max_buffered_bytes = 512'000'000;  // Of all the bodies being received.
};

// Listens from construction to destruction, which waits for the handlers that are running.
class HttpServer {
public:
    HttpServer(const ServerOptions& options, std::vector<Route> routes);
    ~HttpServer();

    // "http://127.0.0.1:9470", with the port that was really taken.
    std::string url() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace inquest
