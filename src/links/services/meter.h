// A service's own account of whom it moved bytes for.
#pragma once

#include <memory>

#include "core/backfill.h"
#include "core/checkup.h"
#include "links/model/settings.h"

namespace inquest {

class Meter {
public:
    virtual ~Meter() = default;

    // Adds what is new. Throws if the service cannot be read.
    // Returns why the time since the call before is not known in full, or the empty text.
    virtual std::string poll(Backfill& out) = 0;

    // Goes on from where an earlier meter of this service stopped. False if it cannot, so that some time is unknown.
    virtual bool resume_from(Meter& earlier) = 0;

    // From any thread: ends any wait for the network, now and later. The poll then throws.
    virtual void cancel() {}

    // What `doctor` says. It may throw too.
    virtual Check check() = 0;
};

std::unique_ptr<Meter> make_scrape_meter(const ServiceConfig& service);
std::unique_ptr<Meter> make_log_meter(const ServiceConfig& service);

// A user or a site as it is stored: printable, and of bounded length.
std::string stored_name(std::string_view text);

}  // namespace inquest
