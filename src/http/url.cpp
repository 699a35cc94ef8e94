#include "http/url.h"

#include <algorithm>
#include <array>

#include <curl/curl.h>
#include <fmt/core.h>

#include "base/error.h"
#include "base/handle.h"
#include "base/text.h"

namespace inquest {
namespace {

std::string url_part(CURLU* url, CURLUPart which) {
    char* text = nullptr;
    ::curl_url_get(url, which, &text, 0);
    const Handle<char, curl_free> owned(text);
    return owned ? owned.get() : "";
}

std::string_view without_brackets(std::string_view host) {
    return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

bool names_a_secret(std::string_view argument) {
    const auto name = lowercase(argument.substr(0, argument.find('=')));
    return std::ranges::any_of(std::array{"token", "pass", "secret", "key"},
                               [&](const char* word) { return name.find(word) != std::string::npos; });
}

std::string url_escaped(const std::string& text) {
    const Handle<char, curl_free> escaped(::curl_easy_escape(nullptr, text.c_str(), static_cast<int>(text.size())));
    if (!escaped) {
        throw Error("cannot put so long a text in a URL");
    }
    return escaped.get();
}

}  // namespace

Url Url::parse(const std::string& text) {
    const Handle<CURLU, curl_url_cleanup> url(::curl_url());
    const auto status = ::curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0);
    const auto scheme = url_part(url.get(), CURLUPART_SCHEME);
    if (status != CURLUE_OK || (scheme != "http" && scheme != "https")) {
        const bool may_hold_secret = text.find_first_of("@?") != std::string::npos;
        throw bad_input(fmt::format("{} is not an http or https URL", may_hold_secret ? "that" : "'" + text + "'"),
                        "write it like http://HOST:PORT");
    }
    const auto arguments = url_part(url.get(), CURLUPART_QUERY);
    const bool has_credentials = !url_part(url.get(), CURLUPART_USER).empty() ||
                                 !url_part(url.get(), CURLUPART_PASSWORD).empty() ||
                                 std::ranges::any_of(split(arguments, '&'), names_a_secret);
    for (const auto secret : {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY}) {
        ::curl_url_set(url.get(), secret, nullptr, 0);
    }
    const bool has_token = url_part(url.get(), CURLUPART_PATH).starts_with(kTokenPath);
    if (has_token) {
        ::curl_url_set(url.get(), CURLUPART_PATH, nullptr, 0);
    }
    auto shown = url_part(url.get(), CURLUPART_URL);
    if (shown.ends_with('/')) {
        shown.pop_back();
    }
    return {scheme == "https", std::string(without_brackets(url_part(url.get(), CURLUPART_HOST))), shown,
            has_credentials || has_token};
}

std::string url_below(std::string_view base, std::string_view path) {
    // An address copied from the web page has its view after a '#'.
    base = base.substr(0, base.find('#'));
    return fmt::format("{}{}", base.substr(0, base.find_last_not_of('/') + 1), path);
}

std::string encode_arguments(const NamedValues& arguments) {
    std::string out;
    for (const auto& [name, value] : arguments) {
        out += fmt::format("{}{}={}", out.empty() ? "" : "&", url_escaped(name), url_escaped(value));
    }
    return out;
}

bool is_loopback_name(std::string_view host) {
    const auto address = Address::parse(without_brackets(host));
    return address ? address->is_loopback() : lowercase(host) == "localhost";
}

ListenAddress ListenAddress::parse(std::string_view text) {
    const auto colon = text.rfind(':');
    const auto host = colon == std::string_view::npos ? "" : text.substr(0, colon);
    const auto port = parse_number<std::uint16_t>(text.substr(colon + 1));
    const auto address = Address::parse(host.empty() || host == "localhost" ? "127.0.0.1" : without_brackets(host));
    if (!port || !address || (host.find(':') != std::string_view::npos && !host.starts_with('['))) {
        throw bad_input(fmt::format("cannot listen on '{}'", text),
                        "give an address and a port, such as 127.0.0.1:9470, 0.0.0.0:9470 or [::]:9470");
    }
    return {*address, *port};
}

std::string ListenAddress::text() const {
    return address.is_v4() ? fmt::format("{}:{}", address.text(), port) : fmt::format("[{}]:{}", address.text(), port);
}

}  // namespace inquest
