#pragma once

#include <string>
#include <vector>

namespace inquest {

struct ClickHouseConfig {
    std::vector<std::string> urls;  // Empty for SQLite.
    std::string cluster;            // Empty for plain tables on one server.
    std::string database = "inquest";
    std::string user;
    std::string password_file;
    std::string ca_file;
    bool allow_plaintext = false;

    bool operator==(const ClickHouseConfig&) const = default;
};

}  // namespace inquest
