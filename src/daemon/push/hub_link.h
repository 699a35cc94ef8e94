#pragma once

#include "daemon/config/hub_config.h"
#include "daemon/push/skew_meter.h"
#include "http/client.h"

namespace inquest {

// An agent's way to one hub.
class HubLink {
public:
    // Reads the token. A wrong URL, a missing file or an unencrypted way off the host is bad input.
    HubLink(const HubConfig& config, const std::string& url);

    // Throws if no receipt has come within `timeout` and time for the bytes.
    Receipt send(const std::string& batch, std::chrono::milliseconds timeout);

    // From any thread, and for good.
    void cancel() { client_->cancel(); }

    // Undoes `cancel`, once no other thread uses this object.
    void reopen() { client_ = std::make_unique<HttpClient>(); }

    std::optional<ClockSkew> skew() const { return meter_.skew(); }

    // Without any secret.
    const std::string& shown() const { return shown_; }

private:
    std::string url_;
    std::string shown_;
    std::string token_;
    std::string ca_file_;
    std::unique_ptr<HttpClient> client_ = std::make_unique<HttpClient>();
    SkewMeter meter_;
};

}  // namespace inquest
