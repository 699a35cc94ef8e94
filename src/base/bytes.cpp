#include "base/bytes.h"

#include <zstd.h>

#include <fmt/core.h>

#include "base/handle.h"
#include "base/units.h"

namespace inquest {

std::string compress(std::string_view bytes, int level) {
    thread_local const Handle<ZSTD_CCtx, ZSTD_freeCCtx> context{ZSTD_createCCtx()};
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
    std::string out(ZSTD_compressBound(bytes.size()), '\0');
    const auto size = ZSTD_compress2(context.get(), out.data(), out.size(), bytes.data(), bytes.size());
    if (ZSTD_isError(size) != 0) {
        throw Error(fmt::format("cannot compress: {}", ZSTD_getErrorName(size)));
    }
    out.resize(size);
    return out;
}

std::string decompress(std::string_view compressed, std::size_t limit_bytes) {
    thread_local const Handle<ZSTD_DCtx, ZSTD_freeDCtx> context{ZSTD_createDCtx()};
    const auto stated = ZSTD_getFrameContentSize(compressed.data(), compressed.size());
    if (stated == ZSTD_CONTENTSIZE_ERROR || stated == ZSTD_CONTENTSIZE_UNKNOWN) {
        throw bad_input("the data is not a zstd frame that states its size");
    }
    if (stated > limit_bytes) {
        throw bad_input(fmt::format("the data unpacks to more than the limit of {}", format_bytes(limit_bytes)));
    }
    std::string out(stated, '\0');
    const auto size = ZSTD_decompressDCtx(context.get(), out.data(), out.size(), compressed.data(), compressed.size());
    if (ZSTD_isError(size) != 0) {
        throw bad_input(fmt::format("the compressed data is damaged: {}", ZSTD_getErrorName(size)));
    }
    return out;
}

}  // namespace inquest
