#include "daemon/listener.h"

namespace inquest {

Listener::Listener(const HubConfig& config, std::string listen, Access::Serves serves)
    : listen_(std::move(listen)), serves_(serves), access_(std::make_shared<Access>(config, listen_, serves)) {}

std::shared_ptr<const Access> Listener::access() const {
    const std::lock_guard lock(mutex_);
    return access_;
}

Guard Listener::readers() const {
    return [this](Request& request) { return access()->readers()(request); };
}

Guard Listener::limited_readers() const {
    return [this](Request& request) { return access()->limited_readers()(request); };
}

Guard Listener::agents() const {
    return [this](Request& request) { return access()->agents()(request); };
}

void Listener::start(std::vector<Route> routes) {
    routes_ = std::move(routes);
    server_ = std::make_unique<HttpServer>(access_->server_options(), routes_);
    listen_ = url().substr(url().find("//") + 2);  // Port 0 has become a real one.
}

std::shared_ptr<const Access> Listener::check(const HubConfig& config) const {
    auto next = std::make_shared<const Access>(config, listen_, serves_);
    if (auto options = next->server_options(); !options.certificate_pem.empty()) {
        // libmicrohttpd judges a certificate only by starting a server with it.
        options.listen = ListenAddress::parse("127.0.0.1:0");
        const HttpServer trial(options, {});
    }
    return next;
}

void Listener::use(std::shared_ptr<const Access> access) {
    const auto options = access->server_options();
    const bool same_tls = options.certificate_pem == access_->server_options().certificate_pem &&
                          options.key_pem == access_->server_options().key_pem;
    if (!same_tls) {
        server_.reset();
    }
    const std::lock_guard lock(mutex_);
    access_ = std::move(access);
    if (!same_tls) {
        server_ = std::make_unique<HttpServer>(options, routes_);
    }
}

}  // namespace inquest
