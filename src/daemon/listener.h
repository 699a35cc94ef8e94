#pragma once

#include <mutex>

#include "daemon/config/hub_config.h"
#include "http/access.h"

namespace inquest {

// A server whose tokens and certificate follow the configuration.
class Listener {
public:
    // Checks the configuration and reads its files, without listening yet.
    Listener(const HubConfig& config, std::string listen, Access::Serves serves);

    // They follow `use`, and must not outlive this object.
    Guard readers() const;
    Guard limited_readers() const;
    Guard agents() const;

    void start(std::vector<Route> routes);

    // Waits for the requests in progress, and for the queries that they began.
    void stop() {
        server_.reset();
        routes_.clear();
    }

    std::string url() const { return server_->url(); }
    std::string port() const { return url().substr(url().rfind(':') + 1); }

    // A new configuration in two steps: the first changes nothing, and throws if it is wrong.
    std::shared_ptr<const Access> check(const HubConfig& config) const;
    void use(std::shared_ptr<const Access> access);

private:
    std::shared_ptr<const Access> access() const;

    std::string listen_;
    Access::Serves serves_;
    mutable std::mutex mutex_;
    std::shared_ptr<const Access> access_;
    std::vector<Route> routes_;
    std::unique_ptr<HttpServer> server_;
};

}  // namespace inquest
