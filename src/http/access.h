#pragma once

#include <memory>

#include "http/server.h"

namespace inquest {

struct ReaderConfig {
    std::string name;
    std::string token_file;
    ReaderLimit limit;
};

struct AccessConfig {
    std::string token_file;
    std::string read_token_file;
    bool allow_plaintext = false;
    std::string certificate_file;
    std::string key_file;
    std::vector<ReaderConfig> readers;
};

// Who may use a listener, as [hub] says. Reads the tokens and the certificate when it is made.
// A token that is configured admits its holders alone. Without one, the peer's uid decides: see `is_trusted_user`.
class Access {
public:
    enum class Serves { readers, readers_and_agents };

    // Off loopback, a missing token or missing TLS is bad input.
    Access(const AccessConfig& config, std::string_view listen, Serves serves = Serves::readers);

    // Unless there is a read token, makes one that lasts as long as the guards do. Gives what to add to the
    // listener's URL so that it carries the new token.
    std::string invite_reader();

    const ServerOptions& server_options() const { return options_; }

    // The guards are copies: they outlive this object.
    Guard readers() const;
    Guard agents() const;

    // Also those who may see only their own: the holders of a [[reader]]'s token and, where the uid decides, any other
    // local user. Its routes must apply the request's `limit`.
    Guard limited_readers() const;

private:
    ServerOptions options_;
    std::string read_token_;
    std::string write_token_;
    std::map<std::string, ReaderLimit> limits_;  // By token.
    bool reads_by_uid_ = false;
};

// A token from its file. It travels in a header, so it must be one word of ASCII.
std::string read_token(const std::string& path);

// Call it before a secret or history is sent to `url`. Plain HTTP off loopback is bad input, unless it is allowed.
void require_encryption(const Url& url, bool allow_plaintext);

}  // namespace inquest
