#include "http/access.h"

#include <sys/random.h>

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/accounts.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

namespace inquest {
namespace {

constexpr std::size_t kMaxPemBytes = 1'000'000;
constexpr std::size_t kMaxTokenBytes = 1000;
constexpr const char* kReadChallenge = R"(Basic realm="inquest: any name, and the read token as the password")";

// Takes as long wherever the first difference is.
bool same_secret(std::string_view offered, std::string_view secret) {
    std::size_t difference = offered.size() ^ secret.size();
    for (std::size_t i = 0; i < offered.size(); ++i) {
        difference |= static_cast<unsigned char>(offered[i] ^ secret[i % secret.size()]);
    }
    return difference == 0;
}

// A name that an attacker's DNS points at 127.0.0.1 makes their web page and ours one origin. Only Host tells.
bool addressed_to_loopback(const Request& request) {
    const auto host = request.header("host");
    return host.empty() || is_loopback_name(host.ends_with(']') ? host : host.substr(0, host.rfind(':')));
}

// A proxy's uid says nothing of whom it speaks for. Unless told otherwise, nginx adds no header, but speaks HTTP/1.0.
bool came_through_proxy(const Request& request) {
    const bool like_nginx = request.is_http_1_0 && !request.header("host").empty();
    return like_nginx || std::ranges::any_of(request.headers, [](const auto& header) {
               const auto& name = header.first;
               return name == "forwarded" || name == "via" || name == "x-real-ip" || name.starts_with("x-forwarded-");
           });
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

struct Admission {
    std::string token;  // May be empty.
    bool by_uid = false;
    const char* key = "";
    const char* challenge = "";
    std::map<std::string, ReaderLimit> limits;  // By token.
    bool admits_limited = false;

    Response ask_for_token(const Request& request, std::string_view why, std::string_view advice) const {
        auto refusal = error_response(401, why, advice);
        // The web page has a form of its own, and a browser would show its prompt for Basic.
        refusal.headers.emplace_back("WWW-Authenticate",
                                     request.header("x-requested-with").empty() ? challenge : "Bearer");
        return refusal;
    }

    std::optional<Response> operator()(Request& request) const {
        if (sent_by_another_site(request)) {
            return error_response(403, "a web page from another site may not use this listener");
        }
        if (!token.empty() && same_secret(request.token, token)) {
            return std::nullopt;
        }
        for (const auto& [own_token, limit] : limits) {
            if (same_secret(request.token, own_token)) {
                request.limit = limit;
                return admits_limited
                           ? std::nullopt
                           : std::optional(error_response(403, "this cannot be limited to what one reader may see"));
            }
        }
        if (!by_uid) {
            return ask_for_token(
                request, token.empty() ? "this listener cannot read its token" : "the token is missing or wrong",
                fmt::format("use the token of the listener's [hub] {}", key));
        }
        const auto advice = token.empty() ? fmt::format("set [hub] {} on the listener, and send that token", key)
                                          : "open the whole address that was printed when the listener started";
        if (came_through_proxy(request) || !addressed_to_loopback(request)) {
            return ask_for_token(request, "a request through a proxy, or by a name other than localhost, needs a token",
                                 advice);
        }
        if (!request.peer_uid) {
            return error_response(403, "cannot tell which user of this host is calling", advice);
        }
        if (is_trusted_user(*request.peer_uid)) {
            return std::nullopt;
        }
        // Who sends a token expects more than their own rows.
        if (!admits_limited || !request.token.empty()) {
            return error_response(
                403, fmt::format("uid {} is not root, the listener's user or in that user's group", *request.peer_uid),
                advice);
        }
        request.limit = {{"user", {printable(user_name_of(*request.peer_uid))}}};
        return std::nullopt;
    }
};

}  // namespace

std::string read_token(const std::string& path) {
    auto token = read_secret(path);
    if (token.size() > kMaxTokenBytes || std::ranges::any_of(token, [](char c) { return c <= ' ' || c > '~'; })) {
        throw bad_input(fmt::format("{}: a token is one word of up to {} ASCII characters", path, kMaxTokenBytes),
                        "make one with: (umask 027; head -c 24 /dev/urandom | base64 >FILE)");
    }
    return token;
}

void require_encryption(const Url& url, bool allow_plaintext) {
    if (!url.tls && !is_loopback_name(url.host) && !allow_plaintext) {
        throw bad_input(fmt::format("refusing to send secrets to {} over plain HTTP", url.host),
                        "use https://, or set allow_plaintext = true where the configuration names that server");
    }
}

Access::Access(const AccessConfig& config, std::string_view listen, Serves serves)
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

    if (takes_agents && !config.token_file.empty()) {
        write_token_ = read_token(config.token_file);
    }
    if (config.read_token_file.empty()) {
        reads_by_uid_ = true;
    } else if (takes_agents || !on_loopback || is_readable(config.read_token_file)) {
        read_token_ = read_token(config.read_token_file);
    } else {
        // One configuration serves a whole fleet, and most hosts lack this file. Their agents must still capture.
        log_warning(fmt::format("cannot read {}, so {} does not admit the holders of that token",
                                config.read_token_file, options_.listen.text()));
    }
    if (!read_token_.empty() && read_token_ == write_token_) {
        throw bad_input("[hub] token_file and read_token_file hold the same token",
                        "make them differ, or every agent could read all history");
    }
    for (const auto& reader : config.readers) {
        // Like the read token, these need not be on every host.
        if (!takes_agents && !is_readable(reader.token_file)) {
            continue;
        }
        if (const auto token = read_token(reader.token_file);
            token == read_token_ || token == write_token_ || !limits_.emplace(token, reader.limit).second) {
            throw bad_input(fmt::format("the token of the reader '{}' is also somebody else's", reader.name),
                            "give each a token of its own");
        }
    }
    if (!config.certificate_file.empty() && (takes_agents || !on_loopback)) {
        options_.certificate_pem = read_file(config.certificate_file, kMaxPemBytes);
        options_.key_pem = read_private_file(config.key_file, kMaxPemBytes);
        if (options_.certificate_pem.empty()) {
            throw bad_input(config.certificate_file + " is empty");
        }
    }
}

std::string Access::invite_reader() {
    if (!read_token_.empty()) {
        return "";
    }
    std::array<std::uint64_t, 2> random{};
    if (::getentropy(random.data(), sizeof random) != 0) {
        throw system_error("make a token");
    }
    read_token_ = fmt::format("{:016x}{:016x}", random[0], random[1]);
    return fmt::format("{}{}/", kTokenPath, read_token_);
}

Guard Access::readers() const {
    return Admission{read_token_, reads_by_uid_, "read_token_file", kReadChallenge, limits_};
}

Guard Access::limited_readers() const {
    return Admission{read_token_, reads_by_uid_, "read_token_file", kReadChallenge, limits_, true};
}

Guard Access::agents() const {
    return Admission{write_token_, write_token_.empty() && options_.listen.address.is_loopback(), "token_file",
                     "Bearer"};
}

}  // namespace inquest
