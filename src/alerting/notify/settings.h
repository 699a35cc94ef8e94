#pragma once

#include <map>

#include "base/clock.h"
#include "core/config_reader/load.h"

namespace inquest {

struct AlertConfig {
    enum class Kind { alertmanager, webhook, slack, teams, pagerduty };

    std::string name;
    Kind kind = Kind::alertmanager;
    std::vector<std::string> urls;  // Several are the members of one cluster of Alertmanagers.
    std::string url_file;           // In place of `urls`, when the URL is itself the secret.
    std::string token_file;         // For PagerDuty, its integration key.
    std::string user;               // With `password_file`, for HTTP Basic authentication.
    std::string password_file;
    std::string ca_file;
    bool allow_plaintext = false;
    bool pages_only = false;
    Seconds hold = kMinute;  // How long an alert that could only be sent after its end stays firing.
    std::map<std::string, std::string> labels;
    Match match;           // If it has fields: only findings that blame or hurt them, and only their part.
    std::string page_url;  // At which people reach the hub's web page.
};

using Receivers = std::vector<AlertConfig>;

// [[alert]].
SectionReader alert_section();

}  // namespace inquest
