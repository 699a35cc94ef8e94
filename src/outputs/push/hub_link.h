#pragma once

#include "http/client.h"
#include "model/config.h"
#include "outputs/push/skew_meter.h"

namespace inquest {

// An agent's way to its hubs. It stays with one that answers, and goes on to the next when that one fails.
class HubLink {
public:
    // Reads the token. A wrong URL or a missing file is bad input.
    HubLink(HubConfig config, std::string_view host);

    // Returns once a hub has stored the batch. Throws if none has, each having had `patience` and time for the bytes.
    void send(const std::string& batch, std::chrono::milliseconds patience);

    // From any thread, and for good.
    void cancel() { client_->cancel(); }

    // Undoes `cancel`, once no other thread uses this object.
    void reopen() { client_ = std::make_unique<HttpClient>(); }

    std::optional<ClockSkew> skew() const { return meter_.skew(); }
    const HubConfig& config() const { return config_; }

private:
    void send_to(const std::string& hub, const std::string& batch, std::chrono::milliseconds patience);

    HubConfig config_;
    std::string token_;
    std::unique_ptr<HttpClient> client_ = std::make_unique<HttpClient>();
    std::size_t preferred_ = 0;
    std::size_t current_ = 0;
    std::int64_t return_at_ns_ = 0;
    SkewMeter meter_;
};

}  // namespace inquest
