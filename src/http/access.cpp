#include "http/access.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace inquest {
namespace {

constexpr std::size_t kMaxPemBytes = 1'000'000;
constexpr std::size_t kMaxTokenBytes = 1000;

// Takes as long wherever the first difference is.
bool same_secret(std::string_view offered, std::string_view secret) {
    std::size_t difference = offered.size() ^ secret.size();
    for (std::size_t i = 0; i < offered.size(); ++i) {
        difference |= static_cast<unsigned char>(offered[i] ^ secret[i % secret.size()]);
    }
    return difference == 0;
}

std::string from_base64(std::string_view text) {
    constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string out;
    unsigned pending = 0;
    unsigned bits = 0;
    for (const char letter : text.substr(0, text.find_first_not_of(kDigits))) {
        pending = pending << 6 | kDigits.find(letter);
        bits += 6;
        if (bits >= 8) {
            out += static_cast<char>(pending >> (bits -= 8));
        }
    }
    return out;
}

// A browser can only ask its user for a name and a password, so the token may also come as the password.
bool bears(const Request& request, const std::string& token) {
    const auto header = request.header("authorization");
    const auto scheme = lowercase(header.substr(0, header.find(' ')));
    auto offered = std::string(trim(header.substr(scheme.size())));
    if (scheme == "basic") {
        offered = from_base64(offered);
        offered.erase(0, offered.find(':') + 1);
    }
    return !token.empty() && (scheme == "basic" || scheme == "bearer") && same_secret(offered, token);
}

// A name that an attacker's DNS points at 127.0.0.1 makes their page and ours one origin. Only Host tells.
bool addressed_to_loopback(const Request& request) {
    const auto host = request.header("host");
    return host.empty() || is_loopback_name(host.ends_with(']') ? host : host.substr(0, host.rfind(':')));
}

bool sent_by_another_site(const Request& request) {
    const auto origin = request.header("origin");
    if (!origin.empty() && !origin.ends_with(fmt::format("://{}", request.header("host")))) {
        return true;
    }
    // Following a link shows the answer to the user, and to no script.
    const auto site = request.header("sec-fetch-site");
    const bool followed_link = request.method == "GET" && request.header("sec-fetch-dest") == "document";
    return (site == "cross-site" || site == "same-site") && !followed_link;
}

Guard guard_with(std::string token, bool open_on_loopback, const char* key, const char* challenge) {
    return [=, token = std::move(token)](const Request& request) -> std::optional<Response> {
        if (sent_by_another_site(request)) {
            return error_response(403, "a page from another site may not use this listener");
        }
        if (bears(request, token) || (open_on_loopback && addressed_to_loopback(request))) {
            return std::nullopt;
        }
        if (open_on_loopback) {
            return error_response(403, "this listener is on loopback, and was called by another name",
                                  "use 127.0.0.1 or localhost, or send the token");
        }
        auto refusal = error_response(401, "the token is missing or wrong",
                                      fmt::format("use the token of the listener's [hub] {}", key));
        refusal.headers.emplace_back("WWW-Authenticate", challenge);
        return refusal;
    };
}

}  // namespace

std::string read_token(const std::string& path) {
    auto token = read_secret(path);
    if (token.size() > kMaxTokenBytes || std::ranges::any_of(token, [](char c) { return c <= ' ' || c > '~'; })) {
        throw bad_input(fmt::format("{}: a token is one word of up to {} ASCII characters", path, kMaxTokenBytes),
                        "make one with: head -c 24 /dev/urandom | base64");
    }
    return token;
}

void require_encryption(const Url& url, bool allow_plaintext) {
    if (!url.tls && !is_loopback_name(url.host) && !allow_plaintext) {
        throw bad_input(fmt::format("refusing to send secrets to {} over plain HTTP", url.host),
                        "use https://, or set allow_plaintext = true in that section of the configuration");
    }
}

Access::Access(const HubConfig& config, std::string_view listen, Serves serves)
    : options_{.listen = ListenAddress::parse(listen)} {
    const bool takes_agents = serves == Serves::readers_and_agents;
    const bool on_loopback = options_.listen.address.is_loopback();
    const auto require = [&](bool present, std::string_view what, const std::string& advice) {
        if (!present && !on_loopback) {
            throw bad_input(fmt::format("listening on {} needs {}", options_.listen.text(), what), advice);
        }
    };
    require(!takes_agents || !config.token_file.empty(), "a token for agents", "set [hub] token_file");
    require(!config.read_token_file.empty(), "a token for readers", "set [hub] read_token_file");
    require(!config.certificate_file.empty() || config.allow_plaintext, "TLS",
            "set [hub] certificate_file and key_file, or allow_plaintext = true");

    // One file serves a whole fleet, so a listener on loopback may well lack the files that only the hub needs.
    const auto wanted = [&](const std::string& path) {
        return !path.empty() && (!on_loopback || try_read_file(path, 1));
    };
    if (takes_agents && !config.token_file.empty()) {
        write_token_ = read_token(config.token_file);
    }
    if (wanted(config.read_token_file)) {
        read_token_ = read_token(config.read_token_file);
    }
    if (!on_loopback && read_token_ == write_token_) {
        throw bad_input("[hub] token_file and read_token_file hold the same token",
                        "make them differ, or every agent could read all history");
    }
    if (!config.certificate_file.empty() && (takes_agents || !on_loopback)) {
        options_.certificate_pem = read_file(config.certificate_file, kMaxPemBytes);
        options_.key_pem = read_file(config.key_file, kMaxPemBytes);
        if (options_.certificate_pem.empty()) {
            throw bad_input(config.certificate_file + " is empty");
        }
    }
}

Guard Access::readers() const {
    return guard_with(read_token_, options_.listen.address.is_loopback(), "read_token_file",
                      R"(Basic realm="inquest: any name, and the read token as the password")");
}

Guard Access::agents() const {
    const bool open = options_.listen.address.is_loopback() && write_token_.empty();
    return guard_with(write_token_, open, "token_file", "Bearer");
}

}  // namespace inquest
