// What a client or a configuration may say: headers, URLs and addresses to listen on.
#include <cstdlib>

#include "base/error.h"
#include "http/access.h"
#include "http/gzip.h"

namespace {

using namespace inquest;

void read_headers(const std::string& text) {
    static const Guard guard = Access({}, "127.0.0.1:0").limited_readers();
    for (const char* name : {"host", "origin", "sec-fetch-site", "x-forwarded-for", "accept-encoding"}) {
        Request request{.method = "GET", .headers = {{name, text}, {"host", "localhost"}}, .token = text};
        // No header stands in for the peer's uid.
        if (!guard(request)) {
            std::abort();
        }
        packed_for(request, {.body = std::string(1000, ' ')});
    }
}

void read_addresses(const std::string& text) {
    try {
        Url::parse(text);
    } catch (const Error&) {
        const auto shown = ListenAddress::parse(text).text();
        if (ListenAddress::parse(shown).text() != shown) {
            std::abort();
        }
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string text(reinterpret_cast<const char*>(data), size);
    read_headers(text);
    try {
        read_addresses(text);
    } catch (const Error& error) {
        if (!error.is_bad_input()) {
            std::abort();
        }
    }
    return 0;
}
