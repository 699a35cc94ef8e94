#include "http/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/handle.h"
#include "base/text.h"

namespace inquest {
namespace {

constexpr std::size_t kFewestBytesToPack = 1000;
constexpr std::size_t kMostBytesToPack = 1'000'000'000;  // zlib counts in 32 bits.
constexpr int kQuickLevel = 3;
constexpr int kGzipWindow = 15 + 16;
constexpr int kMemoryLevel = 8;

bool accepts_gzip(const Request& request) {
    for (const auto offer : split(request.header("accept-encoding"), ',')) {
        const auto parts = split(offer, ';');
        if (lowercase(trim(parts[0])) == "gzip") {
            // A weight of q=0 refuses.
            return parts.size() == 1 || parts[1].find_first_of("123456789") != std::string_view::npos;
        }
    }
    return false;
}

}  // namespace

Response packed_for(const Request& request, Response response) {
    if (response.body.size() < kFewestBytesToPack || response.body.size() > kMostBytesToPack) {
        return response;
    }
    response.headers.emplace_back("Vary", "Accept-Encoding");
    z_stream stream{};
    if (!accepts_gzip(request) ||
        deflateInit2(&stream, kQuickLevel, Z_DEFLATED, kGzipWindow, kMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK) {
        return response;
    }
    const Handle<z_stream, deflateEnd> ending(&stream);
    std::string packed(::deflateBound(&stream, response.body.size()), '\0');
    stream.next_in = reinterpret_cast<const Bytef*>(response.body.data());
    stream.avail_in = static_cast<uInt>(response.body.size());
    stream.next_out = reinterpret_cast<Bytef*>(packed.data());
    stream.avail_out = static_cast<uInt>(packed.size());
    if (::deflate(&stream, Z_FINISH) == Z_STREAM_END) {
        packed.resize(stream.total_out);
        response.body = std::move(packed);
        response.headers.emplace_back("Content-Encoding", "gzip");
    }
    return response;
}

}  // namespace inquest
