#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "links/model/settings.h"

namespace inquest {

using Oid = std::vector<std::uint32_t>;

// One object of a switch. One that the switch does not have is neither a number nor a text.
struct SnmpValue {
    Oid name;
    std::optional<std::uint64_t> number;
    bool wide = false;  // A Counter64.
    std::optional<std::string> text;
};

// SNMP v2c or v3 over UDP. Sessions may wait side by side on several threads. After a failure, the next call
// looks the name up and discovers the engine again, so a switch may be replaced.
class SnmpSession {
public:
    // Reads the secrets, and sends nothing yet.
    explicit SnmpSession(const SwitchConfig& config);
    ~SnmpSession();

    // One value for each name, in their order.
    std::vector<SnmpValue> get(const std::vector<Oid>& names);

    // Every object under `root`.
    std::vector<SnmpValue> walk(const Oid& root);

    void cancel() { cancelled_ = true; }

private:
    struct Connection;

    void connect();
    // Nothing if the answer would be too big for the switch.
    std::optional<std::vector<SnmpValue>> exchange(int command, const std::vector<Oid>& names);

    std::string address_;
    std::string host_;
    std::string port_ = "161";
    std::string community_;
    std::optional<SnmpUser> user_;
    std::string auth_password_;
    std::string privacy_password_;
    std::size_t names_per_get_ = SIZE_MAX;  // Both shrink to what the switch can answer.
    std::size_t rows_per_bulk_ = 24;
    std::atomic<bool> cancelled_ = false;
    std::unique_ptr<Connection> connection_;
};

}  // namespace inquest
