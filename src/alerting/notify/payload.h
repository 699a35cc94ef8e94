// What receivers are sent. docs/reference/alerts.md describes both formats.
#pragma once

#include "alerting/detect/finding.h"

namespace inquest {

struct Alert {
    Finding first;  // As it was when it opened. Labels are an alert's identity, so they come from this.
    Finding latest;
    bool is_resolved = false;
};

// The body of POST /api/v2/alerts. A firing alert expires by itself at `expires_at`.
std::string alertmanager_body(const Alert& alert, Seconds now, Seconds expires_at);

std::string webhook_body(const Alert& alert);

}  // namespace inquest
