#pragma once

#include "base/clock.h"
#include "core/config_reader/load.h"

namespace inquest {

struct AlertConfig {
    enum class Kind { alertmanager, webhook };

    std::string name;
    Kind kind = Kind::alertmanager;
    std::string url;
    std::string url_file;  // In place of `url`, when the URL is itself the secret.
    std::string token_file;
    std::string user;  // With `password_file`, for HTTP Basic authentication.
    std::string password_file;
    std::string ca_file;
    bool allow_plaintext = false;
    bool pages_only = false;
    Seconds hold = kMinute;  // How long an alert that could only be sent after its end stays firing.
};

using Receivers = std::vector<AlertConfig>;

// [[alert]].
SectionReader alert_section();

}  // namespace inquest
