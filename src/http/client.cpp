#include "http/client.h"

#include <algorithm>
#include <array>
#include <atomic>

#include <curl/curl.h>
#include <fmt/core.h>

#include "base/error.h"
#include "base/file.h"
#include "base/handle.h"
#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "base/workload.h"

namespace inquest {
namespace {

using CurlHeaders = Handle<curl_slist, curl_slist_free_all>;

struct Download {
    std::string body;
    std::size_t max_bytes = 0;
    bool too_large = false;
};

std::size_t keep_download(char* data, std::size_t /*one*/, std::size_t size, void* context) noexcept {
    auto& download = *static_cast<Download*>(context);
    download.too_large = size > download.max_bytes - download.body.size();
    if (download.too_large) {
        return 0;
    }
    try {
        download.body.append(data, size);
        return size;
    } catch (const std::exception&) {
        return 0;
    }
}

CurlHeaders curl_headers(const Fetch& request) {
    auto all = request.headers;
    if (!request.token.empty()) {
        all.emplace_back("Authorization", "Bearer " + request.token);
    }
    // Without this, curl waits a round trip before each large body.
    curl_slist* list = ::curl_slist_append(nullptr, "Expect:");
    CurlHeaders owned(list);
    for (const auto& [name, value] : all) {
        if (value.find_first_of("\r\n") != std::string::npos) {
            throw bad_input(fmt::format("the {} header must be one line", name));
        }
        ::curl_slist_append(list, fmt::format("{}: {}", name, value).c_str());
    }
    return owned;
}

// libcurl knows only where the system that built it keeps its certificate authorities.
void trust_system_authorities(CURL* easy) {
    static constexpr std::array kBundles{
        "/etc/ssl/certs/ca-certificates.crt",                 // Debian and Ubuntu.
        "/etc/pki/tls/certs/ca-bundle.crt",                   // RHEL.
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora.
        "/etc/ssl/ca-bundle.pem",                             // SUSE.
    };
    if (const auto* bundle = std::ranges::find_if(kBundles, is_readable); bundle != kBundles.end()) {
        ::curl_easy_setopt(easy, CURLOPT_CAINFO, *bundle);
        ::curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, *bundle);
    }
}

void set_up_transfer(CURL* easy, const Fetch& request, const Url& url) {
    ::curl_easy_setopt(easy, CURLOPT_URL, request.url.c_str());
    ::curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    ::curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    ::curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);  // Do not wait for a name look-up that was abandoned.
    ::curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip");
    ::curl_easy_setopt(easy, CURLOPT_USERAGENT, fmt::format("inquest/{}", version()).c_str());
    ::curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(request.connect_timeout.count()));
    ::curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, std::max<long>(request.timeout.count(), 1));
    if (!request.may_use_proxy || !url.tls || is_loopback_name(url.host)) {
        ::curl_easy_setopt(easy, CURLOPT_PROXY, "");
    }
    // The packaged binary has no Kerberos, which libcurl would offer to a SOCKS proxy.
    ::curl_easy_setopt(easy, CURLOPT_SOCKS5_AUTH, CURLAUTH_BASIC);
    if (!request.password.empty()) {
        ::curl_easy_setopt(easy, CURLOPT_USERNAME, request.user.c_str());
        ::curl_easy_setopt(easy, CURLOPT_PASSWORD, request.password.c_str());
    }
    if (url.tls) {
        trust_system_authorities(easy);
    }
    if (!request.ca_file.empty()) {
        ::curl_easy_setopt(easy, CURLOPT_CAINFO, request.ca_file.c_str());
        ::curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
    }
    if (request.body) {
        ::curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request.body->data());
        ::curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body->size()));
    }
}

Fetched read_outcome(CURL* easy, std::string body) {
    long status = 0;
    const char* type = nullptr;
    const char* redirect = nullptr;
    curl_off_t connected_us = 0;
    curl_off_t encrypted_us = 0;
    curl_off_t retry_after = 0;
    ::curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &retry_after);
    ::curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    ::curl_easy_getinfo(easy, CURLINFO_CONTENT_TYPE, &type);
    ::curl_easy_getinfo(easy, CURLINFO_REDIRECT_URL, &redirect);
    // Not PRETRANSFER_TIME: curl takes that after it has written the request, which may have arrived by then.
    ::curl_easy_getinfo(easy, CURLINFO_CONNECT_TIME_T, &connected_us);
    ::curl_easy_getinfo(easy, CURLINFO_APPCONNECT_TIME_T, &encrypted_us);
    return {static_cast<int>(status),
            type != nullptr ? type : "",
            std::move(body),
            std::max(connected_us, encrypted_us) * 1000,
            redirect != nullptr ? redirect : "",
            retry_after};
}

}  // namespace

std::string Fetched::describe() const {
    const auto start = trim(std::string_view(body).substr(0, std::min<std::size_t>(body.find('\n'), 300)));
    return fmt::format("HTTP {}{}{}", status, start.empty() ? "" : ": ", printable(start));
}

struct HttpClient::State {
    Handle<CURLM, curl_multi_cleanup> multi{::curl_multi_init()};
    Handle<CURL, curl_easy_cleanup> easy{::curl_easy_init()};
    std::atomic<bool> cancelled{false};

    // The multi interface, because only it can be woken from another thread.
    CURLcode perform() const {
        ::curl_multi_add_handle(multi.get(), easy.get());
        for (int running = 1;
             !cancelled && !is_cancelled() && ::curl_multi_perform(multi.get(), &running) == CURLM_OK && running > 0;) {
            ::curl_multi_poll(multi.get(), nullptr, 0, WorkingFor::current() != nullptr ? 100 : 1000, nullptr);
        }
        int queued = 0;
        const auto* done = ::curl_multi_info_read(multi.get(), &queued);
        const auto code = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
        ::curl_multi_remove_handle(multi.get(), easy.get());
        return code;
    }
};

HttpClient::HttpClient() {
    static const auto started = ::curl_global_init(CURL_GLOBAL_DEFAULT);
    state_ = std::make_unique<State>();
    if (started != CURLE_OK || !state_->multi || !state_->easy) {
        throw Error("cannot start libcurl");
    }
}

HttpClient::~HttpClient() = default;

Fetched HttpClient::fetch(const Fetch& request) {
    const auto url = Url::parse(request.url);
    const auto headers = curl_headers(request);
    Download download{.max_bytes = request.max_bytes};
    std::array<char, CURL_ERROR_SIZE> detail{};

    auto* easy = state_->easy.get();
    set_up_transfer(easy, request, url);
    ::curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
    ::curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_download);
    ::curl_easy_setopt(easy, CURLOPT_WRITEDATA, &download);
    ::curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, detail.data());
    const auto code = state_->perform();
    auto fetched = read_outcome(easy, std::move(download.body));
    ::curl_easy_reset(easy);

    if (code == CURLE_OK) {
        return fetched;
    }
    if (download.too_large) {
        throw Error(fmt::format("the answer of {} is larger than {}", url.shown, format_bytes(request.max_bytes)));
    }
    // curl's own detail holds times, which would make each retry a new message in the log. For TLS it is needed.
    const bool about_tls =
        code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE || code == CURLE_SSL_CONNECT_ERROR;
    const char* reason = state_->cancelled ? "stopping" : about_tls ? detail.data() : ::curl_easy_strerror(code);
    const char* advice = code == CURLE_PEER_FAILED_VERIFICATION ? "check the name, and give its issuer as 'ca_file'"
                         : code == CURLE_SSL_CACERT_BADFILE ? "give a PEM file as 'ca_file', or install ca-certificates"
                         : code == CURLE_GOT_NOTHING && !url.tls ? "if it has a certificate, use https://"
                                                                 : "";
    throw Error(fmt::format("no answer from {}: {}", url.shown, reason), advice);
}

void HttpClient::cancel() {
    state_->cancelled = true;
    ::curl_multi_wakeup(state_->multi.get());
}

}  // namespace inquest
