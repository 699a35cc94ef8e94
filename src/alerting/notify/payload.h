// What receivers are sent. docs/reference/alerts.md describes the formats.
#pragma once

#include "alerting/detect/finding.h"
#include "alerting/notify/settings.h"

namespace inquest {

struct Alert {
    Finding first;  // As it was when it opened. Labels are an alert's identity, so they come from this.
    Finding latest;
    bool is_resolved = false;
};

// Whether Alertmanager gets a label of this name without being asked.
bool is_own_label(std::string_view name);

// An alert that is firing at Alertmanager expires by itself, unless it is repeated.
constexpr Seconds kAlertExpiresIn = 15 * kMinute;

// In the receiver's format. Only PagerDuty's has the `secret` in it.
std::string alert_body(const AlertConfig& receiver, const Alert& alert, Seconds now, const std::string& secret = {});

}  // namespace inquest
