#pragma once

#include "core/match.h"

namespace inquest {

// A metrics endpoint.
struct ScrapeConfig {
    std::string url;
    std::string token_file;
    std::string user;  // With `password_file`, for HTTP Basic authentication.
    std::string password_file;
    std::string ca_file;
    bool allow_plaintext = false;
    Match labels;  // Series without these are passed over.
};

}  // namespace inquest
